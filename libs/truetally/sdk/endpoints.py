"""The paths of the calls that providers bill."""

from truetally.estimates import Output

BETA_MESSAGES_PATH = "/v1/messages?beta=true"
# The requests that are edited, each with the SDK's method that counts its tokens, if it has one.
PROBE_METHODS = {
    "/v1/messages": "messages.count_tokens",
    BETA_MESSAGES_PATH: "beta.messages.count_tokens",
    "/responses": "responses.input_tokens.count",
    "/responses?beta=true": "beta.responses.input_tokens.count",
    "/chat/completions": None,
}
# These run the conversation's own model, so a `model` label describes them.
CONVERSATION_PATHS = {*PROBE_METHODS, "/responses/compact", "/responses/compact?beta=true"}
# Their streams report usage only when the request asks for it.
CHOICES_PATHS = {"/chat/completions", "/completions"}
# These are billed by the tokens that they read and write, which a hold can estimate.
TEXT_PATHS = {*CONVERSATION_PATHS, *CHOICES_PATHS}
BILLED_PATHS = {
    *TEXT_PATHS,
    "/audio/speech",
    "/audio/transcriptions",
    "/audio/translations",
    "/decisions",
    "/embeddings",
    "/images/edits",
    "/images/generations",
    "/images/variations",
    "/videos",
    "/videos/edits",
    "/videos/extensions",
}


def output_of(path: str) -> Output:
    """Return what a call to a billed path makes."""
    if path in TEXT_PATHS:
        return "text"
    if path.startswith("/images/"):
        return "pictures"
    return "transcript" if path.startswith("/audio/trans") else "other"
