"""The works that the methods text cites, in full."""

from collections.abc import Iterable

_WORKS = {
    "Bigdely-Shamlo et al.": (
        "Bigdely-Shamlo N, et al. (2015). The PREP pipeline: standardized preprocessing for "
        "large-scale EEG analysis. Frontiers in Neuroinformatics 9:16. doi:10.3389/fninf.2015.00016"
    ),
    "Breunig et al.": (
        "Breunig MM, et al. (2000). LOF: identifying density-based local outliers. Proceedings of "
        "ACM SIGMOD, 93–104. doi:10.1145/342009.335388"
    ),
    "Chao–Shen": (
        "Chao A, Shen TJ (2003). Nonparametric estimation of Shannon's index of diversity when "
        "there are unseen species in sample. Environmental and Ecological Statistics 10:429–443. "
        "doi:10.1023/A:1026096204727"
    ),
    "Duchowski et al.": (
        "Duchowski AT, et al. (2018). The index of pupillary activity: measuring cognitive load "
        "vis-à-vis task difficulty with pupil oscillation. Proceedings of CHI, paper 282. "
        "doi:10.1145/3173574.3173856"
    ),
    "Gu et al.": (
        "Gu J, et al. Action-grounded tissue affordance enables anticipatory auto-framing that "
        "lowers surgeon cognitive workload during laparoscopic surgery. arXiv:2608.02471"
    ),
    "Howard et al.": "Howard A, et al. (2019). Searching for MobileNetV3. arXiv:1905.02244",
    "Lee et al.": (
        "Lee TW, et al. (1999). Independent component analysis using an extended infomax algorithm "
        "for mixed subgaussian and supergaussian sources. Neural Computation 11:417–441. "
        "doi:10.1162/089976699300016719"
    ),
    "Mullen et al.": (
        "Mullen TR, et al. (2015). Real-time neuroimaging and cognitive monitoring using wearable "
        "dry EEG. IEEE Transactions on Biomedical Engineering 62:2553–2567. "
        "doi:10.1109/TBME.2015.2481482"
    ),
    "Pion-Tonachini et al.": (
        "Pion-Tonachini L, et al. (2019). ICLabel: an automated electroencephalographic "
        "independent component classifier, dataset, and website. NeuroImage 198:181–197. "
        "doi:10.1016/j.neuroimage.2019.05.026"
    ),
    "Sasaki et al.": (
        "Sasaki et al. Automatic and real-time surgeon's gazing point detection from surgical "
        "videos using machine learning and mathematical algorithm."
    ),
    "Wilson et al.": (
        "Wilson MR, et al. (2011). Development and validation of a surgical workload measure: the "
        "surgery task load index (SURG-TLX). World Journal of Surgery 35:1961–1969."
    ),
}


def references(paragraphs: Iterable[str]) -> dict[str, str]:
    """A paragraph for each work, under one heading, or nothing if the paragraphs cite no work."""
    text = " ".join(paragraphs)
    cited = [work for citation, work in _WORKS.items() if citation in text]
    return {"References": "\n\n".join(cited)} if cited else {}
