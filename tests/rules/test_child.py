"""Files that share a server leave nothing to each other."""

import pytest

from nirverify.child import shared_servers
from nirverify.errors import InputError
from nirverify.semantics.dialect import Dialect
from tests.support.loading import load_rules

RULES = "rules = [(('iadd', 'a', number), 'a')]\n"
LEAVES_TRACES = """
import builtins, os, sys, tempfile
assert not hasattr(builtins, 'trace') and 'TRACE' not in os.environ and not os.path.exists('made.py')
assert os.path.samefile(tempfile.gettempdir(), '.') and sys.stdin.read() == ''
builtins.trace = os.environ['TRACE'] = 'left'
open('made.py', 'w').close()
import made
from helper import number
"""


@pytest.fixture
def number_of(tmp_path):
    def load(code, folder=""):
        (tmp_path / folder).mkdir(exist_ok=True)
        (file := tmp_path / folder / "rules.py").write_text(f"{code}\n{RULES}")
        return load_rules([file], lambda *_: Dialect.of())[0].search.sources[1].value

    with shared_servers():
        yield load


def test_each_file_starts_afresh(number_of, tmp_path):
    for number in 1, 2:
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "helper.py").write_text(f"number = {number}")
        assert number_of(LEAVES_TRACES, str(number)) == number


def test_the_server_is_shared_until_the_environment_changes(number_of, monkeypatch):
    code = "import os; number = os.getppid()"
    first = number_of(code)
    assert number_of(code) == first
    monkeypatch.setenv("NIRVERIFY_TEST", "1")
    assert number_of(code) != first


@pytest.mark.parametrize("ending", ["os._exit(3)", "os.abort()", "os.kill(os.getppid(), 9)"])
def test_a_file_that_ends_a_process_spoils_no_other(number_of, ending):
    with pytest.raises(InputError, match="ended its process"):
        number_of(f"import os; {ending}; os._exit(0)")
    assert number_of("number = 1") == 1


@pytest.mark.parametrize("base", ["object", "type(sys)"])
def test_a_lazy_module_is_left_alone(number_of, base):
    code = f"import sys\nclass Lazy({base}):\n  def __getattr__(self, name): import absent\n"
    assert number_of(f"{code}sys.modules['lazy'] = Lazy.__new__(Lazy); number = 1") == 1
