from nirverify.semantics.opcodes.registry import DEFINITIONS
from tests.support.opcode_docs import PAGE, regenerate


def test_the_page_is_current():
    text = PAGE.read_text("utf-8")
    assert regenerate(text) == text, "run python -m tests.support.opcode_docs"
    assert [name for name in DEFINITIONS if f"`{name}`" not in text] == []
