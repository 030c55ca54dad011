"""Prompts about birds, made from a small grammar, so that a shipped run stores none of its data's captions."""

import random

_COMMON = ["black", "white", "brown", "grey", "gray", "yellow"]
_COLOURS = [*_COMMON * 3, "red", "blue", "orange", "green", "red", "blue", "tan", "pink", "purple", "olive", "cream"]
_SHADES = ["dark", "light", "bright", "pale"]
_PATTERNS = ["spotted", "striped", "speckled"]
_BUILDS = ["small", "tiny", "little", "large", "big", "medium sized", "plump", "slender", "colorful"]
_ONE = [
    "belly",
    "breast",
    "head",
    "crown",
    "throat",
    "back",
    "body",
    "tail",
    "nape",
    "chest",
    "face",
    "eyering",
    "neck",
]
_MANY = ["wings", "wings", "feathers", "wingbars", "feet", "legs", "secondaries", "primaries", "cheeks", "eyes"]
_BEAKS = ["short", "long", "pointed", "thin", "thick", "curved", "hooked", "flat", "sharp", "small", "large", "stubby"]
_FRAMES = [
    "a {build} {colour} bird with {parts}",
    "{colour} bird, {build}, showing {parts}",
    "here is a {build} bird that has {parts}",
    "this {build} bird is {colour} and it has {parts}",
    "this bird has {parts}, and the rest is {colour}",
    "a bird with {parts}",
    "the bird is mostly {colour}, with {parts}",
    "{colour} bird",
]


def make_prompts(count: int, avoiding: set[str]) -> list[str]:
    chooser = random.Random(0)

    def colour() -> str:
        first, second = chooser.sample(_COLOURS, 2)
        shaded, patterned = f"{chooser.choice(_SHADES)} {first}", f"{first} {chooser.choice(_PATTERNS)}"
        mixed = first if first == second else f"{first} and {second}"
        return chooser.choices([first, mixed, shaded, patterned], [12, 4, 3, 1])[0]

    def part() -> str:
        one, other = chooser.sample(_ONE, 2)
        beak = f"a {chooser.choice(_BEAKS)} {chooser.choice(['', 'black ', 'orange ', 'yellow '])}"
        choices = [f"a {colour()} {one}", f"a {colour()} {one} and {other}", f"{colour()} {chooser.choice(_MANY)}"]
        return chooser.choice([*choices, beak + chooser.choice(["beak", "bill"])])

    prompts: dict[str, None] = {}
    while len(prompts) < count:
        *most, last = [part() for _ in range(chooser.randint(1, 3))]
        parts = f"{', '.join(most)} and {last}" if most else last
        prompt = chooser.choice(_FRAMES).format(build=chooser.choice(_BUILDS), colour=colour(), parts=parts)
        if prompt.replace(",", "") not in avoiding:
            prompts[prompt] = None
    return list(prompts)
