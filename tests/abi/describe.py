"""Prints a library's exported calls, and the types and constants of its headers, one fact a line.

    python3 tests/abi/describe.py build/release/libbraid.so include

The facts are the compiler's own, from its debugging information. What a later release may change is left out: reserved
fields, and the size of a struct that starts with its size.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator


class Entry(dict[str, str]):
    """An entry of DWARF: its attributes, its tag and its children."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.children: list[Entry] = []


entries: dict[int, Entry] = {}


def run(*words: str, text: str = "") -> str:
    return subprocess.run(words, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def read_entries(dump: str) -> None:
    path: list[Entry] = []
    for line in dump.splitlines():
        if found := re.match(r" <(\d+)><(\w+)>.*DW_TAG_(\w+)", line):
            path[int(found[1]) :] = [entries.setdefault(int(found[2], 16), Entry(found[3]))]
            if len(path) > 1:
                path[-2].children.append(path[-1])
        elif found := re.match(r" +<\w+> +DW_AT_(\w+) *:(?:.*\):)? (.*)", line):
            path[-1][found[1]] = found[2].strip()


def type_of(entry: Entry) -> Entry:
    return entries[int(entry["type"].strip("<>"), 16)] if "type" in entry else Entry("void")


def spell(entry: Entry) -> str:
    match entry.tag:
        case "pointer_type":
            return f"{spell(type_of(entry))}*"
        case "const_type":
            return f"{spell(type_of(entry))} const"
        case "array_type":
            return f"{spell(type_of(entry))}[{int(entry.children[0]['upper_bound'], 0) + 1}]"
        case "subroutine_type":
            return f"{spell(type_of(entry))}({', '.join(spell(type_of(child)) for child in entry.children)})"
    return entry.get("name", entry.tag)


def fields(name: str, struct: Entry, start: int = 0) -> Iterator[str]:
    for field in struct.children:
        offset = start + int(field.get("data_member_location", "0"), 0)
        if "name" not in field:
            yield from fields(name, type_of(field), offset)
        elif field["name"] != "reserved":
            yield f"field {name} {offset:4} {field['name']}: {spell(type_of(field))}"


def facts_of_type(name: str, entry: Entry) -> Iterator[str]:
    if not entry.children or entry.tag == "subroutine_type":
        yield f"type {name}: {spell(entry) if 'name' not in entry else 'opaque'}"
    elif entry.children[0].get("name") != "size":
        yield f"type {name}: {entry['byte_size']} bytes"
    if entry.tag == "structure_type":
        yield from fields(name, entry)


def facts() -> Iterator[str]:
    for entry in entries.values():
        name = entry.get("name", "")
        if entry.tag == "variable":
            yield f"call {name.removeprefix('to_')}: {spell(type_of(type_of(entry)))}"
        elif entry.tag == "enumerator":
            yield f"value {name}: {int(entry['const_value'], 0)}"
        elif entry.tag == "typedef" and name.startswith("braid_"):
            yield from facts_of_type(name, type_of(entry))


def main(library: str, headers: str) -> None:
    calls = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    source = "#include <braid/braid.h>\nenum { PLUGIN_ABI = BRAID_PLUGIN_ABI };\n"
    source += "".join(f"__typeof__({call}) *to_{call};\n" for call in calls)
    with tempfile.NamedTemporaryFile() as code:
        flags = ["-gdwarf-4", "-fno-eliminate-unused-debug-types", "-fno-sanitize=all", "-I", headers]
        run("cc", *flags, "-x", "c", "-c", "-o", code.name, "-", text=source)
        read_entries(run("readelf", "--debug-dump=info", code.name))
    print(*sorted(facts()), sep="\n")


main(*sys.argv[1:])
