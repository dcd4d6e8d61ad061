"""A small language model whose forward ends as a test says. It needs no model library."""

import textwrap

import torch

from models.files import imported

VOCABULARY, WIDTH = 23, 8
_SOURCE = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lm_head = nn.Embedding({0}, {1}), nn.Linear({1}, {0})
        self.vocab, self.cap, self.scale, self.z = {0}, 1.5, 0.7, 0.0
        self.criterion = nn.CrossEntropyLoss(ignore_index=5, label_smoothing=0.1)
        self.register_buffer("bias", torch.randn(1, {0}))

    def forward(self, tokens, labels=None):
        hidden, loss = 3 * self.embed(tokens), None
{2}
        return dict(loss=loss, logits=logits)
"""


def build(folder, ending):
    source = _SOURCE.format(VOCABULARY, WIDTH, textwrap.indent(textwrap.dedent(ending), " " * 8))
    torch.manual_seed(0)
    return imported(folder, source).Model()


def inputs():
    tokens = torch.randint(VOCABULARY - 3, (2, 7), generator=torch.Generator().manual_seed(1))
    return dict(tokens=tokens, labels=tokens.roll(1).masked_fill(tokens % 4 == 0, -100))
