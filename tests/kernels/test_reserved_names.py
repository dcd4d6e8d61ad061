"""g++ lets a variable hide the type `half`. The Ascend compiler defines that word as a macro."""

import re

from installs import ROOT

DECLARATION = re.compile(r"\b(?!typename\b|using\b)\w+[&*]*\s+(?:half|bfloat16_t)\s*[=;,)({\[]")


def test_the_pattern_finds_a_variable_and_not_a_type():
    assert DECLARATION.search("const uint32_t half = n / 2;")
    assert not DECLARATION.search("std::conditional_t<kWide, float, half> x;")


def test_no_variable_is_named_like_a_built_in_type():
    sources = [path for path in ROOT.glob("op_kernel/**/*") if path.is_file()]
    assert sources
    for path in sources:
        assert not DECLARATION.search(re.sub(r"//.*", "", path.read_text())), path
