//! Telling an agent's errors apart. The protocol has few codes, so the provider's words count too.

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use reconcilers::facts::agent_state::Ending;
use reconcilers::text::clipped;

const CONTEXT: [&str; 7] = [
    "prompt is too long",
    "context_length",
    "context length",
    "context window",
    "contextoverflow",
    "maximum number of tokens",
    "input is too long",
];
const LIMIT: [&str; 7] = [
    "rate limit",
    "rate_limit",
    "usage limit",
    "usage_limit",
    "quota",
    "resource_exhausted",
    "too many requests",
];
const LOGIN: [&str; 7] = [
    "unauthorized",
    "unauthenticated",
    "authenticat",
    "api key",
    "api-key",
    "api_key",
    "providerautherror",
];
/// A provider that is out of reach, or broken.
const OUTAGE: [&str; 7] =
    ["connect", "fetch failed", "timed out", "timeout", "server error", "gateway", "unavailable"];
/// The protocol's code for a quota, which is not stable yet.
const QUOTA: i32 = -32003;

/// How a request that failed ends the turn.
pub fn ending(error: &Error) -> Ending {
    let message = clipped(&error.message, 500);
    let data = error.data.as_ref().map(ToString::to_string).unwrap_or_default();
    match error.code {
        ErrorCode::AuthRequired | ErrorCode::Other(401) => Ending::LoginRefused(message),
        ErrorCode::Other(429 | QUOTA) => Ending::Limited(None),
        _ => recognise(&format!("{} {data}", error.message), &message)
            .unwrap_or(Ending::Failed(message)),
    }
}

/// The ending that an error's `text` stands for, if it is a known one.
pub fn recognise(text: &str, message: &str) -> Option<Ending> {
    let text = text.to_lowercase();
    let says = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
    let has_status = |status| text.split(|c: char| !c.is_alphanumeric()).any(|word| word == status);
    if says(&CONTEXT) {
        Some(Ending::ContextFull)
    } else if says(&LIMIT) || has_status("429") {
        Some(Ending::Limited(None))
    } else if says(&LOGIN) || has_status("401") {
        Some(Ending::LoginRefused(message.into()))
    } else {
        None
    }
}

/// Whether an error that an agent is going to retry is a limit. Providers word those in any way, and
/// only an outage is retried besides.
pub fn is_retried_limit(text: &str) -> bool {
    let lower = text.to_lowercase();
    match recognise(text, "") {
        Some(ending) => matches!(ending, Ending::Limited(_)),
        None => !OUTAGE.iter().any(|mark| lower.contains(mark)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn causes_are_told_apart() {
        let kind = |code: i32, message: &str| match ending(&Error::new(code, message)) {
            Ending::LoginRefused(_) => "login",
            Ending::Limited(_) => "limit",
            Ending::ContextFull => "context",
            _ => "other",
        };
        assert_eq!(kind(-32000, "Sign in"), "login");
        assert_eq!(kind(-32603, "Internal error: invalid x-api-key"), "login");
        assert_eq!(kind(-32603, "Internal error: status 401"), "login");
        assert_eq!(kind(-32003, "Later"), "limit");
        assert_eq!(kind(-32603, "You exceeded your quota for this API key"), "limit");
        assert_eq!(kind(400, "prompt is too long: 2000001 tokens > 200000 maximum"), "context");
        assert_eq!(kind(-32603, "Request 44291 failed after 14010 ms"), "other");
    }
}
