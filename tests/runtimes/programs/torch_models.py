"""torch_models.py resnet|gpt|tiny INFERENCES [options]: a script that knows nothing of opstat.

It prints a digest of its outputs, the time of each inference, and with --profile what
torch.profiler and the modules' own hooks saw. `--count` runs FlopCounterMode on one more inference.
"""

import argparse
import collections
import contextlib
import hashlib
import json
import time

import torch


def resnet():
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    image = torch.rand(1, 3, 224, 224)
    return model, lambda model: model(image)


def gpt():
    """Each inference is the next token."""
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").eval()
    state = {"input_ids": torch.tensor([[464, 3139, 286, 4881, 318]]), "past_key_values": None}

    def step(model):
        output = model(**state, use_cache=True)
        state.update(
            input_ids=output.logits[:, -1:].argmax(-1), past_key_values=output.past_key_values
        )
        return output.logits

    return model, step


def tiny():
    """Its time is all overhead."""
    model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(100)))
    given = torch.ones(1, 8)
    return model, lambda model: model(given)


def count_module_calls(model):
    calls = collections.Counter()
    for path, module in model.named_modules():
        name = path or type(module).__name__
        module.register_forward_hook(lambda *_, name=name: calls.update([name]))
    return calls


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("model", type=globals().get)
    parser.add_argument("inferences", type=int)
    parser.add_argument("--threads", type=int, default=2)
    for flag in ("--profile", "--hooks", "--compile", "--count"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    model, step = options.model()
    result = {"ns": [], "modules": count_module_calls(model) if options.hooks else {}}
    model = torch.compile(model) if options.compile else model
    digest = hashlib.sha256()
    profiling = torch.profiler.profile(record_shapes=True, with_flops=options.hooks)
    with (
        profiling if options.profile else contextlib.nullcontext(),
        torch.inference_mode(),
        torch.profiler.record_function("the loop"),
    ):
        for _ in range(options.inferences):
            start = time.perf_counter_ns()
            output = step(model)
            result["ns"].append(time.perf_counter_ns() - start)
            digest.update(output.numpy().tobytes())

    result["modules"] = dict(result["modules"])  # as they are before any further inference
    if options.count:
        from torch.utils.flop_counter import FlopCounterMode

        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            step(model)
        result["counted"] = counter.get_total_flops()
        result["parameter_bytes"] = sum(each.nbytes for each in model.parameters())
    if options.profile:
        # Its raw events: the tables made from them merge an op with an only child of the same name.
        events = profiling.profiler.kineto_results.events()
        result["ops"] = collections.Counter(event.name() for event in events)
        result["flops"] = collections.Counter()
        for event in events:
            result["flops"][event.name()] += event.flops()
    print(json.dumps({"output": digest.hexdigest(), **result}))


if __name__ == "__main__":
    main()
