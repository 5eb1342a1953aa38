"""What `lowerings` says of a folder that it cannot use."""

import pytest


def refusal(result):
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def test_a_folder_that_is_no_build(lowerings, tmp_path):
    assert "no compile_commands.json; name the directory that `meson setup` made" in refusal(lowerings(tmp_path))


@pytest.mark.parametrize("text", ["", "{", "7", "[1]", '[{"output": 1}]', '[{"file": "a.c"}]'])
def test_a_broken_database(lowerings, make_build, text):
    (make_build() / "compile_commands.json").write_text(text)
    assert "compile_commands.json: meson did not write this" in refusal(lowerings("build"))


def test_a_build_without_nir(lowerings, make_build):
    (make_build() / "compile_commands.json").write_text("[]")
    assert "does not compile NIR; configure Mesa with -Dtools=nir" in refusal(lowerings("build"))


def test_a_build_that_is_only_configured(lowerings, make_build):
    (make_build() / "src/compiler/nir/libnir.a").unlink()
    assert "libnir.a is not built; run `ninja -C build`" in refusal(lowerings("build"))


def test_a_missing_compiler(lowerings, make_build, tmp_path):
    make_build(tmp_path / "gone-cc")
    assert "gone-cc, cannot be run (No such file or directory); install it" in refusal(lowerings("build"))


def test_missing_headers(lowerings, make_build):
    make_build()
    said = refusal(lowerings("build"))
    assert "Mesa's headers cannot be read" in said and "nir.h" in said


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ("*driver.c*", "the probes do not compile against these headers"),
        ("*libnir.a*", "the probes do not link; bring the build up to date with `ninja -C"),
        ("never", "what its compiler makes does not run here"),
    ],
)
def test_a_compiler_that_fails(lowerings, make_build, tmp_path, failing, expected):
    compiler = tmp_path / "fake-cc"
    compiler.write_text(f'#!/bin/sh\ncase "$*" in {failing}) echo "undefined reference to x" >&2; exit 1;; esac\n')
    compiler.chmod(0o755)
    make_build(compiler)
    said = refusal(lowerings("build", "--pass=nir_lower_pack"))
    assert expected in said
    assert ("undefined reference to x" in said) == (failing != "never")


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--pass=nir_opt_cse", "no pass named 'nir_opt_cse' has probes. Those that do: nir_lower_alu,"),
        ("--probe=nothing", "no probe has 'nothing' in its text"),
        ("--update-baseline", "needs --baseline FILE"),
        ("--reason=x", "goes with --update-baseline"),
        ("--baseline=missing.txt", "missing.txt"),
        ("--baseline=mesa/VERSION", "not a baseline"),
        ("--report=json=build/compile_commands.json", "compile_commands.json"),
        ("--report=pdf=x", "KIND is one of json, junit, codequality, html"),
    ],
)
def test_a_wrong_call(lowerings, make_build, option, expected):
    make_build()
    assert expected in refusal(lowerings("build", option))
