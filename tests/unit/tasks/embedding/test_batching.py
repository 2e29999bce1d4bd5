from protorad_tasks.embedding.batching import bucket_by_length, pad_token_ids


def test_batches_have_one_width_and_a_size_that_depends_on_it():
    items = ["a", "bb", "c", "d", "ee", "ff", "g", "h"]
    batches = bucket_by_length(items, len, lambda width: 4 // width)
    assert list(batches) == [["a", "c", "d", "g"], ["h"], ["bb", "ee"], ["ff"]]


def test_mask_marks_padding_even_if_a_token_equals_the_pad_token():
    token_ids, mask = pad_token_ids([[5, 9], [7]], width=3, pad_token_id=9)
    assert token_ids.tolist() == [[5, 9, 9], [7, 9, 9]]
    assert mask.tolist() == [[True, True, False], [True, False, False]]
