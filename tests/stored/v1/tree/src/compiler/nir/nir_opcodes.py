"""Not Mesa's file: one made-up opcode, which shows whether this folder was taken as the tree."""

from types import SimpleNamespace

inand = SimpleNamespace(
    name="inand",
    output_type="uint",
    output_size=0,
    input_types=["uint", "uint"],
    input_sizes=[0, 0],
    algebraic_properties="",
    const_expr="~(src0 & src1)",
)
opcodes = {"inand": inand}
