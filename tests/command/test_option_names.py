"""The getters of bp_settings return "not set" for an unknown name, so a misspelt name must fail here."""

import re

from conftest import ROOT

LOOKUP = re.compile(r'\bbp_(?:settings_[a-z_]+|schema_find)\(\s*[^,;"]+,\s*"([^"]*)"')
DECLARATION = re.compile(r'(?:\{|_OPTIONS?\()\s*(?:\\\s*)?"([a-z0-9-]+)"(?=,\s*BP_OPTION_|,\s*[-"\d]|\))')


def find_undeclared_names(source):
    declared = set(DECLARATION.findall(source))
    declared |= {name + suffix for name in declared if "pattern" in name for suffix in ("-grid", "-origin")}
    return set(LOOKUP.findall(source)) - declared


def test_all_queried_options_are_declared():
    files = [
        file
        for directory in ("src", "cli", "python/native", "matlab")
        for file in (ROOT / directory).rglob("*.[ch]")
    ]
    source = "\n".join(file.read_text() for file in files)
    assert len(LOOKUP.findall(source)) > 200
    assert find_undeclared_names(source) == set()
    assert find_undeclared_names(source + 'bp_settings_number(settings, "max-path")') == {"max-path"}
