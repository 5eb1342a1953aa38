SHADER = """shader: MESA_SHADER_COMPUTE
impl main {
    block b0:  // preds:
    32    %0 = @load_local_invocation_index
    32    %1 = ineg %0
    32    %2 = ineg %1
    32    %3 = inot %2
               @store_shared (%3, %0) (base=0)
               // succs: b1
    block b1:
}
"""


def test_findings_are_ranked_by_their_matches(project, tmp_path):
    (tmp_path / "one.nir").write_text(SHADER)
    project.write("(('iabs', a), a)", "(('inot', a), a)", "(('ineg', a), a)", "(('ineg', ('ineg', a)), a)")
    arguments = ("rules.py", "--shaders", str(tmp_path / "one.nir"))
    assert [rule["shader_matches"] for rule in project.check(*arguments).report["rules"]] == [0, 1, 2, None]
    notes = [line.split()[3] for line in project.run("check", *arguments).stdout.splitlines() if "it matches" in line]
    assert notes == ["2", "1", "0"]
