- &hook
  id: nirverify
  name: nirverify
  description: Refuses a commit that brings a wrong NIR algebraic rule
  entry: nirverify check --since HEAD
  args: [.]
  language: python
  # An edit to an opcode, a header or a data file can break rules in any file.
  pass_filenames: false
  always_run: true
- <<: *hook
  id: nirverify-system
  description: The same, with the nirverify that is on the PATH
  language: system
