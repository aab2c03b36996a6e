//! Takes credentials out of other programs' text before it is shown, mailed or stored.

use std::collections::BTreeSet;
use std::env;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard};

const MASK: &str = "***";
/// A shorter value would turn up in ordinary text by chance.
const SHORTEST_SECRET: usize = 8;
/// In a URL with no password, a user name this long is taken for a token.
const SHORTEST_TOKEN: usize = 16;
/// A variable, a URL's parameter or a header holds a credential if a word of its name ends so.
const SECRET_ENDINGS: [&str; 9] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "signature",
    "apikey",
];
const SECRET_WORDS: [&str; 6] = ["key", "pass", "pat", "pwd", "auth", "sig"];

static KNOWN: LazyLock<Mutex<BTreeSet<String>>> = LazyLock::new(|| {
    let secrets = env::vars_os()
        .flat_map(|(name, value)| secrets_in(&name.to_string_lossy(), &value.to_string_lossy()));
    Mutex::new(secrets.collect())
});

fn known() -> MutexGuard<'static, BTreeSet<String>> {
    KNOWN.lock().expect("no redaction panics")
}

/// Remembers the credentials in a setting or variable, so that they are masked wherever they
/// appear, even if a server repeats one outside its URL.
pub fn learn(name: &str, value: &str) {
    let secrets = secrets_in(name, value);
    if !secrets.is_empty() {
        known().extend(secrets);
    }
}

/// The known credentials, one on each line, for another process to [`learn`].
pub fn known_secrets() -> String {
    Vec::from_iter(known().iter().cloned()).join("\n")
}

/// Masks the credentials in URLs and `Authorization` headers, and those that are known.
pub fn redact(text: &str) -> String {
    let mut spans = credentials_in(text);
    for secret in known().iter() {
        spans.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
    }
    spans.sort_by_key(|span| span.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for span in spans {
        if span.start >= copied {
            masked.extend([&text[copied..span.start], MASK]);
        }
        copied = copied.max(span.end);
    }
    masked + &text[copied..]
}

/// How many bytes at the end of `text` may be the beginning of a known credential.
pub fn unfinished_secret(text: &[u8]) -> usize {
    let begun =
        |secret: &String| (1..secret.len()).rfind(|&it| text.ends_with(&secret.as_bytes()[..it]));
    known().iter().filter_map(begun).max().unwrap_or(0)
}

fn secrets_in(name: &str, value: &str) -> Vec<String> {
    let embedded = credentials_in(value).into_iter().flat_map(|span| {
        let is_user = value[span.end..].starts_with('@');
        let (user, password) = match value[span.clone()].split_once(':') {
            Some(both) if is_user => both,
            _ if is_user => (&value[span], ""),
            _ => ("", &value[span]),
        };
        [Some(user).filter(|user| user.len() >= SHORTEST_TOKEN), Some(password)]
    });
    let whole =
        (is_secret_name(name) && !is_path(value)).then(|| value.lines()).into_iter().flatten();
    let secrets = embedded.flatten().chain(whole).filter(|it| it.len() >= SHORTEST_SECRET);
    secrets.map(String::from).collect()
}

/// A path only names the file or socket that holds a credential. A key in base64 may start with a
/// slash too, but leads to no folder.
fn is_path(value: &str) -> bool {
    let mut places = Path::new(value).ancestors().filter(|it| it.parent().is_some());
    value.starts_with('/') && places.any(Path::exists)
}

fn is_secret_name(name: &str) -> bool {
    name.to_ascii_lowercase().split(['_', '-']).any(|word| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    })
}

/// The places of `user:password` and secret parameters in URLs, and of a header's value.
fn credentials_in(text: &str) -> Vec<Range<usize>> {
    let until = |from: usize, ends: fn(char) -> bool| {
        from..text[from..].find(ends).map_or(text.len(), |length| from + length)
    };
    let (mut spans, mut scanned) = (Vec::new(), 0);
    for (at, _) in text.match_indices("://") {
        let authority = until(at + 3, |c| c.is_whitespace() || c == '/');
        if let Some(length) = text[authority.clone()].rfind('@') {
            let user = authority.start..authority.start + length;
            // The `git` of `ssh://git@host` is no secret, and helps to find the fault.
            if !text[..at].ends_with("ssh") || text[user.clone()].contains(':') {
                spans.push(user);
            }
        }
        if at < scanned {
            continue;
        }
        let url = until(at, |c| c.is_whitespace() || "'\"<>".contains(c));
        let mut start = url.start;
        for part in text[url.clone()].split(['?', '&']) {
            if let Some((name, _)) = part.split_once('=').filter(|it| is_secret_name(it.0)) {
                spans.push(start + name.len() + 1..start + part.len());
            }
            start += part.len() + 1;
        }
        scanned = url.end;
    }
    let lowercase = text.to_ascii_lowercase();
    for scheme in ["bearer ", "basic ", "token "] {
        for (at, header) in lowercase.match_indices(&format!("authorization: {scheme}")) {
            spans.push(until(at + header.len(), |c| c.is_whitespace() || "'\"".contains(c)));
        }
    }
    spans.retain(|span| !span.is_empty());
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_and_the_rest_stays() {
        learn("SHOP_API_KEY", "sk-shop-0123456789");
        learn("remote.origin.url", "https://margaret:hunter2hunter2@example.com/shop.git");
        learn("SSH_AUTH_SOCK", "/dev/agent.sock");
        learn("AWS_SECRET_ACCESS_KEY", "/Jalr7XUtn/FEMI0K7MDENG");
        assert_eq!(super::unfinished_secret(b"key: sk-shop-01"), 10);
        learn("GIT_AUTHOR_NAME", "Margaret Example");
        for (text, masked) in [
            ("for 'http://abc@example.com': no", "for 'http://***@example.com': no"),
            ("https://me:p@ss@example.com/a@b", "https://***@example.com/a@b"),
            (
                "https://example.com/?a=1&access_token=é#x y",
                "https://example.com/?a=1&access_token=*** y",
            ),
            ("> Authorization: Bearer abc.def\n", "> Authorization: Bearer ***\n"),
            ("bad key sk-shop-0123456789.", "bad key ***."),
            ("bad key /Jalr7XUtn/FEMI0K7MDENG", "bad key ***"),
            ("remote: hunter2hunter2 has expired, margaret", "remote: *** has expired, margaret"),
            ("https://margaret:hunter2hunter2@example.com", "https://***@example.com"),
        ] {
            assert_eq!(redact(text), masked);
        }
        let harmless = "ssh://git@example.com/shop, /dev/agent.sock, Margaret Example, a@b.c, ://";
        assert_eq!(redact(harmless), harmless);
    }
}
