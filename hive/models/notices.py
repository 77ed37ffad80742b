"""What the user is told when a request goes out with less than was asked for."""

from hive.i18n import tr


def dropped(feature: str, model: str) -> str:
    """Empty where nothing is lost."""
    name, _, value = feature.partition(":")
    match name:
        case "tools":
            return tr(
                "{model} takes no tools, so roles work from the prompt alone and write whole files. "
                "Turn on the server's tool calling, or choose another model.",
                model=model,
            )
        case "schema":
            return tr(
                "{model} takes no schema, so its JSON is only checked afterwards. "
                "If it is often asked again, choose another model.",
                model=model,
            )
        case "temperature":
            return tr("{model} takes no temperature, so it has no effect. Remove that setting.", model=model)
        case "effort":
            return tr(
                "{model} refused the reasoning effort {effort}, so its own default holds. "
                "Set reasoning_effort to another value, or remove it.",
                model=model,
                effort=value,
            )
        case "reasoning":
            return tr(
                "{model} does not take its reasoning back, so it thinks afresh after each tool call. "
                "If a gateway is in between, use the provider's own address.",
                model=model,
            )
        case "signature":
            return tr(
                "{model} refused earlier thinking in one conversation, which goes on without it. "
                "That is normal after a change of model or key. Otherwise, run `hive doctor --probe`.",
                model=model,
            )
        case "stream":
            return tr(
                "{model} does not stream, so each reply must be whole within the deadline. "
                "If replies time out, raise requests.deadline_seconds.",
                model=model,
            )
        case "stream_options":
            return tr(
                "{model} may not report its usage, and tokens are then estimated. "
                "Update its server, or compare the cost with your bill.",
                model=model,
            )
        case "cache":
            return tr(
                "{model} refused the cache marks, so prompts may cost more. "
                "If a gateway is in between, use the provider's own address.",
                model=model,
            )
        case "chat":
            return tr(
                "{model} takes tools only in the Responses format, so HIVE switched to it. "
                "Set model.wire to responses.",
                model=model,
            )
    return ""


def shortened(model: str, tokens: int) -> str:
    return tr(
        "{model} allows replies of only {tokens:,} tokens. If they are cut off, choose another model or plan.",
        model=model,
        tokens=tokens,
    )


def widened(model: str, tokens: int) -> str:
    return tr(
        "{model} spent its {tokens:,} tokens on reasoning, so it is asked again with more. "
        "Raise model.max_tokens, or lower model.reasoning_effort.",
        model=model,
        tokens=tokens,
    )
