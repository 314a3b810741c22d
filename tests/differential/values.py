"""Values files as people write them, with the scalars on which parsers disagree."""

_SCALARS = [
    *("yes", "n", "off", "~", "", "'null'", "2024-01-01", "12:30", "0o17", "017", "089", "0x1F", "1_000", "1e3", "1.0"),
    *("1.10", "-0.5", "1e-7", "10000000", "9007199254740993", "18446744073709551616", "!!str 1", "!!binary aGk="),
    *("[]", "{}", "[a, {b: null}]", "{a: null, c: 3}", "{1: a, on: b}", "{<<: {a: 5, d: 6}, d: 7}", "'{{ .Chart }}'"),
]
_TEXTS = [
    *(r'"a\Nb"', r'"a \L b\P"', r'"\x7f\x9f"', r'"\uFEFF\0"', r'"tab\there\r\n"', '"\U0001f600 é"', r'"a\n---\nb\n\n"'),
    *("'1e3'", "'y'", "' edges '", "'0o17'", "'<<'", "'='", "|+\n  kept\n", ">-\n  folded\n  text", f"{'x' * 4000}"),
]


def random_values_file(rng, may_have_two_documents):
    def document():
        keys = rng.choices(("default", "nested", "one", "two", "3"), k=rng.randint(1, 4))  # a key may come twice
        odd = "".join(f"  {key}: {rng.choice(_SCALARS + _TEXTS[:8])}\n" for key in keys)
        return f"text: {rng.choice(_TEXTS)}\nodd:\n{odd}"

    text = rng.choice(("", "", "---\n", "# a comment\n")) + document()
    if may_have_two_documents and rng.random() < 0.5:
        text += f"---\n{document()}"
    return text.replace("\n", "\r\n") if rng.random() < 0.1 else text
