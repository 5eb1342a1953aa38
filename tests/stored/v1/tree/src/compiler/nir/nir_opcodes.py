"""Not Mesa's file: its made-up opcode shows whether this folder was taken as the tree."""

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
inot = SimpleNamespace(
    name="inot",
    output_type="int",
    output_size=0,
    input_types=["int"],
    input_sizes=[0],
    algebraic_properties="",
    const_expr="~src0",
)
opcodes = {"inand": inand, "inot": inot}
