"""Emitted tables, run by the nir_algebraic_impl of Mesa 26.2.3."""

import itertools
import re
import shutil
from random import Random

import pytest
from click.testing import CliRunner

from nirverify.analysis.policy import AS_MESA
from nirverify.cli import main
from nirverify.emit.tables import Interface, emit
from nirverify.engine.matcher import RuleSet
from nirverify.errors import Place
from nirverify.ir import Function, Shader
from nirverify.loading import load
from nirverify.rules.parse import parse_rule
from nirverify.semantics.dialect import Dialect
from tests.support import emitted, live
from tests.support.instances import add_instance
from tests.support.mesa26 import PASSES
from tests.support.nir import rules_of, shader_text

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture(scope="module")
def mesas_own(mesa, tmp_path_factory):
    """Mesa's rules by pass, and our tables for them."""
    rule_sets = dict(zip(PASSES, live.rule_sets(mesa.rule_file()), strict=True))
    source = emit([rule for rule_set in rule_sets.values() for rule in rule_set.rules], Interface(), {})
    return rule_sets, mesa.run(emitted.compiled, source, tmp_path_factory.mktemp("own"))


def instances(rule_set, rules, options, copies):
    function, random = Function(), Random(0)
    matcher = rule_set.matcher(Shader(rule_set.dialect), dict.fromkeys(options, 1), policy=AS_MESA)
    for rule in rules * copies:
        add_instance(function, rule, matcher, random)
    return live.describe(function)


@pytest.mark.parametrize("name", PASSES)
def test_mesas_rules_do_what_mesas_own_tables_do(mesa, mesas_own, name):
    rule_sets, library = mesas_own
    rules, fired = rule_sets[name].rules[1::4], set()
    for label, source, conditions in live.generated_cases(rule_sets[name], rules, Random(1), copies=1):
        ours = mesa.run(emitted.steps, library, name, source, live.options_for(conditions))
        theirs = mesa.run(live.mesa_steps, source, conditions, name, runs=2)
        assert ours[: len(theirs)] == theirs, label
        record, difference = live.compare(*ours[:2], rule_sets[name], conditions)
        assert not difference or live.only_constants_differ(difference), label
        fired.update(record.fired)
    assert len(fired.intersection(rules)) > 0.9 * len(rules)


def test_the_bundled_rules_give_the_shaders_that_opt_gives(mesa, tmp_path):
    """Both commands, with their proofs."""
    rule_set = RuleSet([rule for rule in load([]) if rule.dialect == Dialect.of()])
    files = list(dict.fromkeys(rule.place.file for rule in rule_set.rules))
    result = CliRunner().invoke(main, ["emit", *files, "--jobs=1", "--name=bundled"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    library = mesa.run(emitted.compiled, result.stdout, tmp_path)
    every_option, fired = set(re.findall(r"options->(\w+)", result.stdout)), set()
    for options in set(), every_option:
        source = instances(rule_set, rule_set.rules, options, copies=2)
        for before, after in itertools.pairwise(mesa.run(emitted.steps, library, "bundled", source, options)):
            (tmp_path / "in.nir").write_text(before)
            call = ["opt", str(tmp_path / "in.nir"), "--as-mesa", "--renumber", "-o", str(tmp_path / "out.nir")]
            call += [*[f"--rules={file}" for file in files], *[f"--option={name}" for name in options]]
            done = CliRunner().invoke(main, [*call, "--jobs=1"])
            assert done.exit_code == 0, done.output
            assert (tmp_path / "out.nir").read_text() == after
            dump = live.read_dump(before)
            setup = live.Setup(dict.fromkeys(options, 1), policy=AS_MESA)
            fired.update(live.rewrite_shader(dump.shaders[0], [rule_set], setup).fired)
    assert len(fired) > 0.95 * len(rule_set.rules)


UNUSUAL = [
    (("fadd(contract)", ("fmul", "a", "b"), "c"), ("!ffma(preserve_nan_inf_sz)", "a", "b", "c")),
    (("fmul(nsz,ninf,nnan)", "a", -0.0), ("fsub(preserve_sz)", float("inf"), "a")),
    (("fsqrt", "a"), ("fmax", "a", float("-nan"))),
    (("ixor", "a", -(1 << 63)), ("iadd", "a", (1 << 64) - 1)),
    (("ieq", ("ineg", "a"), "b"), ("ine", ("iadd", "a", "b"), 1)),  # sized as a variable
    (("i2f", ("b2i32", "a")), ("b2f", "a")),  # sized as the root
    (("imul", "a", "b"), ("iadd", "a@16", "b")),  # a size that only the replacement states
    (("iand", "a", True), ("ior", "a", False)),
    (("fdot2", "a", "b"), ("fmul", "a.y", "b.x")),
    (("inot", ("unpack_64_2x32.y", "a")), ("unpack_64_2x32.x", "a")),
]


@pytest.mark.parametrize("raw", UNUSUAL, ids=str)
def test_each_field_of_the_layout(mesa, tmp_path, raw):
    rule_set = RuleSet(rules_of(raw))
    library = mesa.run(emitted.compiled, emit(rule_set.rules, Interface("one"), {}), tmp_path)
    source = instances(rule_set, rule_set.rules, (), copies=20)
    record, difference = live.compare(*mesa.run(emitted.steps, library, "one", source, (), runs=1), rule_set)
    assert record.fired
    assert not difference, "\n".join(difference)


def test_parameters_reach_the_condition_and_odd_text_stays_text(mesa, tmp_path):
    odd = "a */ #error /* ??/\n\\\né\u202e*\\\n/"
    rule = parse_rule((("ineg", "a"), "a", "arch >= 9 /* new */ // or newer"), Dialect.of(), Place(odd + ".py", 3), "p")
    source = emit([rule], Interface(None, ["nir.h"], ["unsigned arch"]), {rule: odd})
    library = mesa.run(emitted.compiled, source, tmp_path)
    function = Function()
    function.intrinsic("store_preamble", function.alu("ineg", 32, function.intrinsic("load_preamble", bits=32)))
    results = [mesa.run(emitted.steps, library, "p", live.describe(function), (), arch)[-1] for arch in (8, 9)]
    assert ["ineg" in text for text in results] == [True, False]
    assert source.isascii()


def agrees_with_mesa(mesa, folder, raw, body):
    """The shader after Mesa's matcher, which must be what ours gives."""
    rule_set = RuleSet(rules_of(raw))
    library = mesa.run(emitted.compiled, emit(rule_set.rules, Interface("one"), {}), folder)
    source = live.describe(live.read_dump(shader_text(f"{body}; @store_preamble (%9)")).shaders[0].functions[0])
    before, after = mesa.run(emitted.steps, library, "one", source, (), runs=1)
    difference = live.compare(before, after, rule_set)[1]
    assert not difference, "\n".join([before, *difference])
    return after


@pytest.mark.parametrize(
    ("search", "dotted", "added", "fires"),
    [
        (("fsub", ("fdot2", "a", "b"), "a"), "yz", "y", True),
        (("fsub", ("fdot2", "a", "b"), "a"), "yz", "z", False),
        (("fsub", "a", ("fdot2", "a", "b")), "yx", "y", True),  # a shorter swizzle goes on with x
        (("fsub", "a", ("fdot2", "a", "b")), "yz", "y", False),
    ],
)
def test_a_variable_read_with_two_component_counts(mesa, tmp_path, search, dotted, added, fires):
    operands = f"%0.{added}, %1" if search[1] == "a" else f"%1, %0.{added}"
    body = f"32x3 %0 = @load_preamble; 32 %1 = fdot2 %0.{dotted}, %0.xy; 32 %9 = fsub {operands}"
    assert ("fmul" in agrees_with_mesa(mesa, tmp_path, (search, ("fmul", "a", ("fdot2", "b", "a"))), body)) == fires


@pytest.mark.parametrize(("second", "kept"), [("%0", False), ("%2", True)])
def test_controls_met_in_a_direction_that_failed_are_forgotten(mesa, tmp_path, second, kept):
    """The first direction meets %4, and matches it only if that has the fabs."""
    body = (
        "32 %0 = @load_preamble; 32 %1 = @load_preamble; 32 %2 = fabs %1; 32 %3 = fmul %0, %2; "
        f"32 %4 = fmul %1, {second} // preserve:sz; 32 %9 = fadd %4, %3"
    )
    rule = ("fadd", ("fmul", "a", ("fabs", "b")), "c"), ("ffma", "a", "b", "c")
    after = agrees_with_mesa(mesa, tmp_path, rule, body)
    assert ("preserve" in next(line for line in after.split("\n") if "ffma" in line)) == kept
