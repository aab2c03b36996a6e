//! Takes credentials out of text on its way into a store, a report or a command line.
//!
//! [`redact`] is called where text enters, so that code which only passes text on need not think of
//! it. `docs/architecture.md` lists those places. Mask a text before you cut it short.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::env;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard};

use anstream::adapter::strip_str;

const MASK: &str = "***";
/// A shorter value would turn up in ordinary text by chance.
const SHORTEST_SECRET: usize = 8;
/// A credential this long is found even across spaces and lines, as a terminal program wraps it.
const SHORTEST_WRAPPED: usize = 16;
/// In a URL with no password, a user name this long is taken for a token.
const SHORTEST_TOKEN: usize = 16;
const HEADER_LENGTH: usize = "authorization: bearer ".len();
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

/// Masks the credentials in URLs and `Authorization` headers, and those that are known, even where
/// colours or line breaks split them. The rest of the text stays as it is.
pub fn redact(text: &str) -> String {
    let mut masked = String::new();
    let mut copied = 0;
    for span in find(text) {
        masked.extend([&text[copied..span.start], MASK]);
        copied = span.end;
    }
    masked + &text[copied..]
}

/// Like [`redact`], for output that will go on. It leaves out the start of a known credential at
/// the end of a line that is still being written.
pub fn redact_so_far(text: &str) -> String {
    let masked = redact(text);
    match unfinished(&masked).filter(|_| !masked.ends_with('\n')) {
        Some(start) => masked[..start].to_owned(),
        None => masked,
    }
}

/// How much of `output` can be masked by itself, whatever follows it. That is whole lines, and
/// whole words once there are more than `longest` bytes.
pub fn settled(output: &[u8], longest: usize) -> usize {
    let is_long = output.len() > longest;
    let is_break = |byte: &u8| *byte == b'\n' || is_long && matches!(byte, b' ' | b'\r' | 0x1b);
    if !is_long && !output.iter().any(is_break) {
        return 0;
    }
    // Bytes that are not UTF-8 get a stand-in of the same length, so that the offsets hold.
    let chunks = output.utf8_chunks();
    let text: String =
        chunks.map(|it| it.valid().to_owned() + &"?".repeat(it.invalid().len())).collect();
    let break_before = |end: usize| match output[..end].iter().rposition(is_break) {
        Some(at) if output[at] == b'\n' => at + 1,
        found => found.unwrap_or(0),
    };
    // A header's credential is known only by the words before it, which may be the last so far.
    let lead = if is_long { HEADER_LENGTH } else { 0 };
    let mut end = break_before(unfinished(&text).unwrap_or(text.len()).saturating_sub(lead));
    for span in find(&text).iter().rev() {
        let start = span.start.saturating_sub(lead);
        if start < end && end < span.end {
            end = break_before(start);
        }
    }
    // Output with no break at all must not pile up.
    if end == 0 && output.len() > 4 * longest {
        return text.floor_char_boundary(output.len() - longest);
    }
    end
}

/// The places of all credentials, in order and apart from each other.
fn find(text: &str) -> Vec<Range<usize>> {
    let secrets = Vec::from_iter(known().iter().cloned());
    let mut spans = credentials_in(text);
    // What an escape sequence holds, such as a link's address, is in no view.
    for secret in &secrets {
        spans.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
    }
    let unescaped = with_escapes_restored(text);
    if unescaped.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        let plain = View::of(&unescaped, |c| c != '\r');
        spans.extend(plain.places_of(credentials_in(&plain.text)));
        spans.extend(plain.places_of_all(secrets.iter().cloned()));
    }
    let long = Vec::from_iter(secrets.iter().filter(|it| it.len() >= SHORTEST_WRAPPED));
    if !long.is_empty() {
        let words = View::of(&unescaped, is_in_word);
        spans.extend(words.places_of_all(long.into_iter().map(|it| in_one_word(it))));
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

/// Where a known credential begins that `text` ends in the middle of.
fn unfinished(text: &str) -> Option<usize> {
    let secrets = Vec::from_iter(known().iter().map(|it| in_one_word(it)));
    if secrets.is_empty() {
        return None;
    }
    let unescaped = with_escapes_restored(text);
    let words = View::of(&unescaped, is_in_word);
    let starts = secrets.iter().flat_map(|it| it.char_indices().map(|(at, _)| &it[..at]));
    let begun = starts.filter(|start| !start.is_empty() && words.text.ends_with(start));
    let length = begun.map(str::len).max()?;
    let end = words.text.len();
    words.places_of(Vec::from_iter(Some(end - length..end))).pop().map(|span| span.start)
}

/// JSON and hiveform's own messages spell an escape character out. This puts it back, with padding
/// that keeps every offset.
fn with_escapes_restored(text: &str) -> Cow<'_, str> {
    const PADDED: &str = "\0\0\0\0\0\x1b";
    if !text.contains(r"\u") {
        return text.into();
    }
    text.replace(r"\u001b", PADDED).replace(r"\u{1b}", PADDED).into()
}

/// Neither a space nor part of a frame that a terminal program draws around its text.
fn is_in_word(c: char) -> bool {
    !c.is_whitespace() && !('\u{2500}'..='\u{257f}').contains(&c)
}

fn in_one_word(secret: &str) -> String {
    secret.chars().filter(|c| is_in_word(*c)).collect()
}

/// A text made plain: without escape sequences, and with only the characters that `keeps` accepts.
struct View<'a> {
    text: String,
    original: &'a str,
    keeps: fn(char) -> bool,
}

impl<'a> View<'a> {
    fn of(original: &'a str, keeps: fn(char) -> bool) -> Self {
        let text = strip_str(original).flat_map(str::chars).filter(|c| keeps(*c)).collect();
        Self { text, original, keeps }
    }

    fn places_of_all(&self, words: impl Iterator<Item = String>) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        for word in words.filter(|word| word.len() >= SHORTEST_SECRET) {
            spans.extend(self.text.match_indices(&word).map(|(at, _)| at..at + word.len()));
        }
        self.places_of(spans)
    }

    /// Where `spans` of the view are in the original.
    fn places_of(&self, spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
        if spans.is_empty() {
            return spans;
        }
        let mut offsets = Vec::with_capacity(self.text.len());
        for piece in strip_str(self.original) {
            let start = piece.as_ptr().addr() - self.original.as_ptr().addr();
            for (at, c) in piece.char_indices().filter(|(_, c)| (self.keeps)(*c)) {
                offsets.extend(start + at..start + at + c.len_utf8());
            }
        }
        spans.iter().map(|span| offsets[span.start]..offsets[span.end - 1] + 1).collect()
    }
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
    // A host that logs JSON escapes the quotes and backslashes in it.
    let in_json = |secret: &str| secret.replace('\\', r"\\").replace('"', r#"\""#);
    secrets.flat_map(|secret| [secret.to_owned(), in_json(secret)]).collect()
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
    let mut spans = Vec::new();
    let mut scanned = 0;
    for (at, _) in text.match_indices("://") {
        let authority = until(at + 3, |c| c.is_whitespace() || "/\"<>`".contains(c));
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
        let json = r#"{"url":"http://localhost:3000","to":"a@b.c"}"#;
        assert_eq!(redact(json), json);
    }

    const KEY: &str = "sk-live-4f9a77c1d2e8b6s";

    #[test]
    fn a_credential_is_found_however_it_is_drawn() {
        learn("LIVE_KEY", KEY);
        learn("SHORT_TOKEN", "31415926");
        learn("ODD_PASSWORD", r#"say"no\more"#);
        for (text, masked) in [
            (
                "K=\x1b[01;31m\x1b[Ksk-live\x1b[m\x1b[K-4f9a77c1d2e8b6s\n",
                "K=\x1b[01;31m\x1b[K***\n",
            ),
            (r"K=\u001b[31msk-live\u001b[m-4f9a77c1d2e8b6s", r"K=\u001b[31m***"),
            (r"K=sk-live\u{1b}[m-4f9a77c1d2e8b6s", "K=***"),
            ("é sk-live-4f9\ra77c1d2e8b6s é", "é *** é"),
            ("│ sk-live-4f9a7 │\r\n│ 7c1d2e8b6s    │", "│ ***    │"),
            ("\x1b]8;;file:sk-live-4f9a77c1d2e8b6s\x07link", "\x1b]8;;file:***\x07link"),
            ("https:\x1b[m//me:\x1b[1mpw@host", "https:\x1b[m//***@host"),
            ("314\x1b[0m15926", "***"),
            ("3 1 4 1 5 9 2 6", "3 1 4 1 5 9 2 6"),
            (r#"{"a":"say\"no\\more"}"#, r#"{"a":"***"}"#),
        ] {
            assert_eq!(redact(text), masked);
        }
        assert_eq!(redact_so_far("key: sk-li\x1b[mve-4f\x1b["), "key: ");
        assert_eq!(redact_so_far(&format!("key: {KEY}")), "key: ***");
        assert_eq!(redact_so_far("two tasks\n"), "two tasks\n");
    }

    #[test]
    fn output_in_pieces_is_masked_as_a_whole() {
        learn("LIVE_KEY", KEY);
        let output = format!(
            "one {KEY}\ntwo é sk-live-4f\n  9a77c1d2e8b6s and \x1b[1msk-live\x1b[m-4f9a77c1d2e8b6s\n\
             a long line that has Authorization: Bearer abcs and https://h/?token=abcs\nthe end\n"
        );
        for (piece, longest) in (1..60).flat_map(|piece| [(piece, 40), (piece, 1000)]) {
            let mut waiting = Vec::new();
            let mut written = String::new();
            for bytes in output.as_bytes().chunks(piece) {
                waiting.extend(bytes);
                let ready = Vec::from_iter(waiting.drain(..settled(&waiting, longest)));
                written += &redact(str::from_utf8(&ready).unwrap());
            }
            written += &redact(str::from_utf8(&waiting).unwrap());
            assert_eq!(written, redact(&output), "pieces of {piece}, at most {longest}");
        }
    }
}
