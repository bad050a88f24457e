"""A seeded news-like corpus of any size, with AG News's classes, for runs that download no data."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from grmp.core.examples import Indices, Splits
from grmp.core.randomness import numpy_generator
from grmp.data.ag_news import CLASSES
from grmp.data.reading.tables import MAX_ROWS
from grmp.data.rows import Rows
from grmp.data.splitting import Sizes, split
from grmp.errors import check_number

_BUSINESS, _SHARED = CLASSES.index("Business"), len(CLASSES)
_PHRASES = yaml.load(Path(__file__).with_name("phrases.yaml").read_bytes(), yaml.CSafeLoader)


def generate(count: int, seed: int, purpose: str = "corpus") -> Rows:
    """`count` rows. A longer corpus of the same seed and purpose begins with the shorter one."""

    def uniform(name: str) -> NDArray[np.float64]:
        return numpy_generator(seed, f"{purpose} {name}").random(count)

    def below(limit: int | Indices, name: str) -> Indices:
        return (uniform(name) * limit).astype(np.int64)

    labels = below(len(CLASSES), "label")
    second_topic = (labels + 1 + below(len(CLASSES) - 1, "second topic")) % len(CLASSES)
    # Some rows are as much about a second topic as about their own, so no model gets all of them right.
    borrowed_share = np.where(uniform("ambiguous") < 0.12, 0.5, 0.06)

    def fill(name: str) -> NDArray[np.object_]:
        lists = _PHRASES[name]
        lengths = np.array([len(choices) for choices in lists])
        topics = np.where(uniform(f"{name} borrowed") < borrowed_share, second_topic, labels)
        topics[uniform(f"{name} shared") < 0.25] = _SHARED
        positions = (np.cumsum(lengths) - lengths)[topics] + below(lengths[topics], name)
        return np.asarray(np.array([choice for choices in lists for choice in choices], object)[positions])

    financial = np.array(_PHRASES["financial"], object)
    has_keyword = uniform("keyword") < np.where(labels == _BUSINESS, 0.4, 0.02)
    causes = np.where(has_keyword, financial[below(len(financial), "financial")], fill("cause"))
    slots = zip(causes, *map(fill, ("actor", "deed", "matter", "place", "source", "outlook")), strict=True)
    texts = [
        f"{actor.capitalize()} {deed} {matter} {place} {cause}. {source.capitalize()} said that {outlook}."
        for cause, actor, deed, matter, place, source, outlook in slots
    ]
    return Rows(texts, labels)


def load(seed: int, train_size: int, test_size: int, validation_size: int, server_size: int) -> Splits[Rows]:
    """Generated splits, with as many spare rows as test rows."""
    sizes = Sizes(train_size, test_size, validation_size, server_size)
    for name, size in asdict(sizes).items():
        check_number(f"data.{name}", size, 0, MAX_ROWS, whole=True)
    # Corpora of their own keep the train and test rows the same, whatever the other sizes are.
    train, test = generate(train_size, seed), generate(2 * test_size, seed, "test corpus")
    reserve = generate(2 * (validation_size + server_size), seed, "reserve corpus")
    return replace(split("generated", CLASSES, train, test, sizes, seed, reserve=reserve), generated=True, public=True)
