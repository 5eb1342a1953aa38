<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="18" failures="1" errors="0" time="0.229" name="nirverify">
  <testsuite tests="11" failures="1" errors="0" time="0.182" name="rules/integers.py (early)" skipped="6">
    <testcase classname="rules/integers.py (early)" name="(('iadd', 'a', 0), 'a')" time="0.002" />
    <testcase classname="rules/integers.py (early)" name="(('ineg', 'a'), 'a')" time="0.047">
      <skipped type="wrong" message="accepted: négation: kept on purpose, see #1">rules/integers.py:7: wrong: it fails, and no mark was found that saves it
    (('ineg', 'a'), 'a')
  counterexample: at a@32
    inputs       a     0x00000001  1
    search       ineg  0xffffffff  -1  &lt;- first difference
                   a   0x00000001  1
    replacement  a     0x00000001  1  &lt;- first difference
    the search gives -1, the replacement 1
  sizes: wrong at a@8, a@16, a@32, a@64
  help: correct the rule, or exclude these inputs with a condition; if it is meant so, accept it in a baseline
  accepted: négation: kept on purpose, see #1</skipped>
    </testcase>
    <testcase classname="rules/integers.py (early)" name="(('inot', 'a'), 'a', 'options-&gt;has_not &amp;&amp; options-&gt;level &gt;= 0x10')" time="0.059">
      <skipped type="wrong" message="accepted: not reviewed: a rule for inot">rules/integers.py:8: wrong: it fails, and no mark was found that saves it
    (('inot', 'a'), 'a', 'options-&gt;has_not &amp;&amp; options-&gt;level &gt;= 0x10')
  counterexample: at a@32
    inputs       a     0x00000000  0
    search       inot  0xffffffff  -1  &lt;- first difference
                   a   0x00000000  0
    replacement  a     0x00000000  0  &lt;- first difference
    the search gives -1, the replacement 0
  sizes: wrong at a@1, a@8, a@16, a@32, a@64
  help: correct the rule, or exclude these inputs with a condition; if it is meant so, accept it in a baseline
  accepted: not reviewed: a rule for inot</skipped>
    </testcase>
    <testcase classname="rules/integers.py (early)" name="(('ushr', 'a', 8), ('extract_u8', 'a', 1), 'true', TestStatus.XFAIL)" time="0.043">
      <skipped type="wrong" message="accepted: XFAIL">rules/integers.py:9: wrong: it fails, and no mark was found that saves it
    (('ushr', 'a', 8), ('extract_u8', 'a', 1), 'true', TestStatus.XFAIL)
  counterexample: at a@32
    inputs       a           0xffffffff  4294967295 (-1)
    search       ushr        0x00ffffff  16777215  &lt;- first difference
                   a         0xffffffff  4294967295 (-1)
                   8         0x00000008  8
    replacement  extract_u8  0x000000ff  255  &lt;- first difference
                   a         0xffffffff  4294967295 (-1)
                   1         0x00000001  1
    the search gives 16777215, the replacement 255
  sizes: wrong at a@8, a@32, a@64; proved at a@16
  help: correct the rule, or exclude these inputs with a condition; if it is meant so, accept it in a baseline
  accepted: XFAIL</skipped>
    </testcase>
    <testcase classname="rules/integers.py (early)" name="(('imul', 'a', 3), ('ishl', 'a', 1))" time="0.001">
      <failure type="wrong" message="it fails, and no mark was found that saves it">rules/integers.py:10: wrong: it fails, and no mark was found that saves it
    (('imul', 'a', 3), ('ishl', 'a', 1))
  counterexample: at a@32
    inputs       a     0x00000001  1
    search       imul  0x00000003  3  &lt;- first difference
                   a   0x00000001  1
                   3   0x00000003  3
    replacement  ishl  0x00000002  2  &lt;- first difference
                   a   0x00000001  1
                   1   0x00000001  1
    the search gives 3, the replacement 2
  sizes: wrong at a@8, a@16, a@32, a@64
  help: correct the rule, or exclude these inputs with a condition; if it is meant so, accept it in a baseline</failure>
    </testcase>
    <testcase classname="rules/integers.py (early)" name="(('isub', 'a', 'b'), ('isub', 'b', 'a'))" time="0.002">
      <skipped type="wrong" message="accepted: not reviewed: a rule for isub">rules/integers.py:11: wrong: it fails, and no mark was found that saves it
    (('isub', 'a', 'b'), ('isub', 'b', 'a'))
  counterexample: at a@32
    inputs       a     0x00000001  1
                 b     0x00000000  0
    search       isub  0x00000001  1  &lt;- first difference
                   a   0x00000001  1
                   b   0x00000000  0
    replacement  isub  0xffffffff  -1  &lt;- first difference
                   b   0x00000000  0
                   a   0x00000001  1
    the search gives 1, the replacement -1
  sizes: wrong at a@8, a@16, a@32, a@64
  help: correct the rule, or exclude these inputs with a condition; if it is meant so, accept it in a baseline
  accepted: not reviewed: a rule for isub</skipped>
    </testcase>
    <testcase classname="rules/integers.py (early)" name="(('ixor', 'a', 'a'), 0)" time="0.001" />
    <testcase classname="rules/integers.py (early)" name="(('ixor', 'b', 'b'), 0)" time="0.000" />
    <testcase classname="rules/integers.py (early)" name="(('iadd', '#a(is_not_const)', 'b'), 'b')" time="0.000">
      <skipped type="dead" message="accepted: not reviewed: a rule for iadd">rules/integers.py:14: dead: no value can match: '#a(is_not_const)' must be a constant and must not
    (('iadd', '#a(is_not_const)', 'b'), 'b')
  sizes: dead at a@8, a@16, a@32, a@64
  help: remove the rule, or correct what keeps it from matching
  accepted: not reviewed: a rule for iadd</skipped>
    </testcase>
    <testcase classname="rules/integers.py (early)" name="(('iand', 'a(is_special)', 1), 1)" time="0.002">
      <skipped type="unknown" message="accepted: not reviewed: a rule for iand">rules/integers.py:15: unknown: there is no model of the condition is_special
    (('iand', 'a(is_special)', 1), 1)
  sizes: unknown at a@1, a@8, a@16, a@32, a@64
  help: nothing is known against the rule; `nirverify explain` shows where it was left undecided
  accepted: not reviewed: a rule for iand</skipped>
    </testcase>
    <testcase classname="rules/integers.py (early)" name="(('ior', 'a', '#b(uint)'), 'a', when('b == 0 /* neutral */ &amp;&amp; a-&gt;bit_size&lt;=32'))" time="0.025" />
  </testsuite>
  <testsuite tests="3" failures="0" errors="0" time="0.009" name="rules/integers.py (late)" skipped="0">
    <testcase classname="rules/integers.py (late)" name="(('imin', 'a', 'b'), ('imin', 'a', 'b'), 'options-&gt;scale &gt; 1.5e-3 || (options-&gt;mask&gt;&gt;2) != \\\n0')" time="0.000" />
    <testcase classname="rules/integers.py (late)" name="(('umax', 'a', 'b'), ('bcsel', ('ult', 'a', 'b'), 'b', 'a'))" time="0.006" />
    <testcase classname="rules/integers.py (late)" name="(('umax', 'a', 0), 'a')" time="0.003" />
  </testsuite>
  <testsuite tests="4" failures="0" errors="0" time="0.039" name="rules/more rules.py (rules)" skipped="2">
    <testcase classname="rules/more rules.py (rules)" name="(('fadd', 'a', 0.0), 'a')" time="0.006">
      <skipped type="needs-flag" message="accepted: not reviewed: a rule for fadd; holds once marked ~">rules/more rules.py:2: needs-flag: it fails as written, and holds once marked `~`
    (('fadd', 'a', 0.0), 'a')
  counterexample: at a@32 in the default float mode
    inputs       a      0x80000000  -0.0
    search       fadd   0x00000000  0.0  &lt;- first difference
                   a    0x80000000  -0.0
                   0.0  0x00000000  0.0
    replacement  a      0x80000000  -0.0  &lt;- first difference
    the search gives 0.0, the replacement -0.0
  sizes: needs-flag at a@16, a@32, a@64
  help: add `~`; this is proved:
    (('~fadd', 'a', 0.0), 'a')
  accepted: not reviewed: a rule for fadd; holds once marked ~</skipped>
    </testcase>
    <testcase classname="rules/more rules.py (rules)" name="(('~fmul', 'a', 0.0), 0.0)" time="0.004" />
    <testcase classname="rules/more rules.py (rules)" name="(('ior', 'a', 'a'), 'a', 'is_named(&quot;a//b&quot;)')" time="0.001" />
    <testcase classname="rules/more rules.py (rules)" name="(('fsub@32', 'a', 'b'), ('fadd', 'a', 'b'))" time="0.028">
      <skipped type="wrong" message="accepted: in the baseline">rules/more rules.py:5: wrong: it fails over the reals too, so no mark can save it
    (('fsub@32', 'a', 'b'), ('fadd', 'a', 'b'))
  counterexample: at a@32 in the default float mode
    inputs       a     0x00000000  0.0
                 b     0x3f800000  1.0
    search       fsub  0xbf800000  -1.0  &lt;- first difference
                   a   0x00000000  0.0
                   b   0x3f800000  1.0
    replacement  fadd  0x3f800000  1.0  &lt;- first difference
                   a   0x00000000  0.0
                   b   0x3f800000  1.0
    the search gives -1.0, the replacement 1.0
  help: correct the rule, or exclude these inputs with a condition; if it is meant so, accept it in a baseline
  accepted: in the baseline</skipped>
    </testcase>
  </testsuite>
</testsuites>
