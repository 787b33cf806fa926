"""The papers that methods.md may cite."""

from typing import NamedTuple


class Article(NamedTuple):
    """An article in a journal."""

    cited_as: str  # its authors in a sentence
    year: int
    author: str
    title: str
    journal: str
    volume: int
    pages: str
    doi: str = ""

    @property
    def key(self) -> str:
        return f"{self.cited_as.split()[0].lower()}{self.year}"

    def bibtex(self) -> str:
        fields = {name: value for name, value in self._asdict().items() if value and name != "cited_as"}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@article{{{self.key},\n{lines}}}"


_JASA, _BIOMETRICS = "Journal of the American Statistical Association", "Biometrics Bulletin"
ACDC_PAPER = Article(
    "Bernard et al.",
    2018,
    "Bernard, O. and Lalande, A. and Zotti, C. and Cervenansky, F. and others",
    "Deep Learning Techniques for Automatic {MRI} Cardiac Multi-structures Segmentation and Diagnosis: "
    "Is the Problem Solved?",
    "IEEE Transactions on Medical Imaging",
    37,
    "2514--2525",
    "10.1109/TMI.2018.2837502",
)
CHALLENGER = Article(
    "Wiesenfarth et al.",
    2021,
    "Wiesenfarth, M. and Reinke, A. and Landman, B. A. and Eisenmann, M. and others",
    "Methods and open-source toolkit for analyzing and visualizing challenge results",
    "Scientific Reports",
    11,
    "2369",
    "10.1038/s41598-021-82017-6",
)
FRIEDMAN = Article(
    "Friedman",
    1937,
    "Friedman, M.",
    "The use of ranks to avoid the assumption of normality implicit in the analysis of variance",
    _JASA,
    32,
    "675--701",
    "10.1080/01621459.1937.10503522",
)
HOLM = Article(
    "Holm",
    1979,
    "Holm, S.",
    "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics",
    6,
    "65--70",
)
KRUSKAL_WALLIS = Article(
    "Kruskal and Wallis",
    1952,
    "Kruskal, W. H. and Wallis, W. A.",
    "Use of ranks in one-criterion variance analysis",
    _JASA,
    47,
    "583--621",
    "10.1080/01621459.1952.10483441",
)
SATTERTHWAITE = Article(
    "Satterthwaite",
    1946,
    "Satterthwaite, F. E.",
    "An approximate distribution of estimates of variance components",
    _BIOMETRICS,
    2,
    "110--114",
    "10.2307/3002019",
)
WILCOXON = Article(
    "Wilcoxon",
    1945,
    "Wilcoxon, F.",
    "Individual comparisons by ranking methods",
    _BIOMETRICS,
    1,
    "80--83",
    "10.2307/3001968",
)


class Statement(NamedTuple):
    """A sentence of the paragraph, and what it cites at its end."""

    text: str
    sources: tuple[Article, ...] = ()
