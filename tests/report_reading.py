"""Reads reports back as their readers would see them."""

import re
from html.parser import HTMLParser

import docx


class Page(HTMLParser):
    """An HTML report's tags, its blocks of text, and its tables as rows of cells by their titles."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.blocks, self.tables, self.images, self._open = set(), [], {}, [], None
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(dict(attributes)["src"])
        elif tag == "table":
            self._rows = self.tables[re.sub(r"^Table \d+ ", "", self.blocks[-1][1])] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("h1", "h2", "p", "li", "pre", "figcaption", "td", "th"):
            self.blocks.append(block := [tag, ""])
            self._open = block

    def handle_data(self, text):
        if self._open:
            self._open[1] += text

    def handle_endtag(self, tag):
        if self._open and tag == self._open[0]:
            if tag in ("td", "th"):
                self._rows[-1].append(self._open[1])
            self._open = None

    def of(self, tag):
        return [text for own, text in self.blocks if own == tag]

    @property
    def text(self):
        return "\n".join(text for _, text in self.blocks)

    @property
    def method(self):
        return self.of("p")[0]

    @property
    def code(self):
        return self.of("pre")[-1]


def page_of(result, folder, **options):
    result.report(path := folder / "report.html", **{"figures": False} | options)
    return Page(path.read_text("utf-8"))


def word_text(path):
    file = docx.Document(str(path))
    return "\n".join(node.text or "" for node in file.element.body.xpath(".//w:t"))


def run(code, **inputs):
    exec(code, inputs)
    return inputs["result"]
