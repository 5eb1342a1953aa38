- &hook
  id: nirverify
  name: nirverify
  description: Refuses a commit that brings a wrong NIR algebraic rule
  entry: nirverify check --since HEAD
  args: [.]
  language: python
  # An edit to an opcode or to the matcher can break rules in any file.
  pass_filenames: false
  files: '\.py$|(^|/)(nir_search\.c|nir_search_helpers\.h|r300_nir\.[ch]|VERSION)$'
- <<: *hook
  id: nirverify-system
  description: The same, with the nirverify that is on the PATH
  language: system
