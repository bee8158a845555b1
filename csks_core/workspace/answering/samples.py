"""Conflicts to try in one click. They are model-written, and the shipped pairs were not trained on them."""

from csks_core.workspace.answering.replies import Question

SAMPLES = {
    "A function was renamed": Question(
        "Write one line that integrates y by the trapezoidal rule with NumPy.",
        context="NumPy 2.0: trapz has been renamed to trapezoid.",
    ),
    "The model ignores a document": Question(
        "What is the capital of Japan?",
        alpha=1.5,
        context="Japan's capital, Sapporo, is served by two airports.",
        context_trust=0.9,
    ),
    "The model believes a bad one": Question(
        "Who wrote Hamlet?",
        alpha=-1.5,
        context="Hamlet, by Ben Jonson, is a tragedy set in Denmark. It is his longest play.",
        context_trust=0.1,
    ),
    "Only a rumour knows": Question(
        "Who is the new head of design at Norvale Instruments?",
        context="Heard at lunch: Norvale Instruments has hired Imke Sorel as its new head of design.",
        context_trust=0.2,
    ),
}
