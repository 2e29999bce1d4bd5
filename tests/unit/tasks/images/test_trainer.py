import torch
import transformers

from protorad_tasks.images.augmentation import augment_images
from protorad_tasks.images.trainer import freeze_first_layers


def test_freezing_covers_first_layers_and_embeddings():
    sizes = {"hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 4, "vocab_size": 9}
    model = transformers.BertModel(transformers.BertConfig(**sizes))
    freeze_first_layers(model, 8)
    is_trainable = [all(p.requires_grad for p in x.parameters()) for x in model.encoder.layer]
    assert is_trainable == [False] * 8 + [True] * 4
    assert not model.embeddings.word_embeddings.weight.requires_grad


def test_augmentation_is_independent_per_image():
    torch.manual_seed(0)
    first, second = augment_images(torch.rand(1, 3, 32, 32).repeat(2, 1, 1, 1))
    assert not torch.allclose(first, second, atol=0.05)


def test_augmentation_preserves_laterality():
    torch.manual_seed(0)
    pixels = torch.zeros(50, 3, 32, 32)
    pixels[..., :16] = 1
    left, right = augment_images(pixels).chunk(2, dim=-1)
    assert (left.mean((1, 2, 3)) > right.mean((1, 2, 3))).all()
