//! The syntax of `setup.env_file`, which is that of Docker Compose's `.env` files.
//!
//! An entry that Compose would quietly read otherwise than it looks is refused, such as one with
//! a variable that is not set, or with `$$`.

use std::collections::HashMap;

/// Linux starts no program that has a longer variable.
const LONGEST_ENTRY: usize = 128 << 10;
/// How deeply `${A:-${B}}` may nest.
const DEEPEST: usize = 32;
const QUOTE_IT: &str = "put the value in single quotes, or write a variable as ${NAME}";

/// An entry that cannot be read. It never quotes the value, which may be a secret.
#[derive(Debug, PartialEq)]
pub struct BadEntry {
    /// The line on which it starts, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub cause: String,
    /// The next step.
    pub hint: &'static str,
}

/// A cause, and the next step.
type Fault = (String, &'static str);

/// The names and values in `text`, in order. A variable in a value is looked up in `outer` first,
/// and then among the earlier entries.
pub fn parse(
    text: &str,
    outer: &dyn Fn(&str) -> Option<String>,
) -> Vec<Result<(String, String), BadEntry>> {
    let text = text.replace("\r\n", "\n");
    let mut parser = Parser { rest: &text, outer, earlier: HashMap::new() };
    let mut entries = Vec::new();
    let mut line = 1;
    while !parser.rest.is_empty() {
        let before = parser.rest;
        let entry = parser.entry().map_err(|(cause, hint)| BadEntry { line, cause, hint });
        entries.extend(entry.transpose());
        line += before[..before.len() - parser.rest.len()].matches('\n').count();
    }
    entries
}

struct Parser<'a> {
    rest: &'a str,
    outer: &'a dyn Fn(&str) -> Option<String>,
    earlier: HashMap<&'a str, String>,
}

impl<'a> Parser<'a> {
    /// Takes one line, or more for a quoted value. None if it sets nothing.
    fn entry(&mut self) -> Result<Option<(String, String)>, Fault> {
        let from_line = self.rest;
        let whole = self.take_line();
        let line = whole.trim_start();
        if line.trim_end().contains(['\0', '\r']) {
            let hint = "save the file as UTF-8, with ordinary line ends";
            return Err(("it holds a NUL or a carriage return".into(), hint));
        }
        if line.is_empty() || line.starts_with('#') {
            return Ok(None);
        }
        let exported = line.strip_prefix("export").filter(|it| it.starts_with([' ', '\t']));
        let line = exported.unwrap_or(line);
        let (name, value) = line.split_once(['=', ':']).unzip();
        let name = name.unwrap_or(line).trim();
        let is_in_name = |c: char| c.is_alphanumeric() || "_.-[]".contains(c);
        if name.is_empty() || !name.chars().all(is_in_name) {
            let hint = "write NAME=value, and put quotes around a value of several lines";
            return Err(("it does not start with a variable's name".into(), hint));
        }
        // A name alone passes on the outer variable.
        let Some(value) = value else {
            return Ok((self.outer)(name).map(|value| (name.to_owned(), value)));
        };
        let value = self.value(name, value, &from_line[whole.len() - value.len()..])?;
        self.earlier.insert(name, value.clone());
        Ok(Some((name.to_owned(), value)))
    }

    fn take_line(&mut self) -> &'a str {
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        self.rest = rest;
        line
    }

    /// The value starts both `on_line`, which ends with its line, and `onward`, which does not.
    fn value(&mut self, name: &str, on_line: &str, onward: &'a str) -> Result<String, Fault> {
        let mut template = Template { name, rest: "", is_quoted: false, depth: 0 };
        let onward = onward.trim_start();
        let Some(quote) = on_line.trim_start().chars().next().filter(|c| matches!(c, '"' | '\''))
        else {
            let is_comment = on_line.starts_with(' ') && on_line.trim_start().starts_with("# ");
            let text = if is_comment { "" } else { on_line.trim_start() };
            template.rest = text.split(" #").next().unwrap_or_default().trim_end();
            let is_odd_space = |c: char| c.is_whitespace() && c != ' ';
            if template.rest.split('#').rev().skip(1).any(|it| it.ends_with(is_odd_space)) {
                let hint = "put a plain space before a comment, or the value in quotes";
                return Err((format!("the `#` in {name} may be text or a comment"), hint));
            }
            return template.expand(self, true).and_then(|value| fit(name, value));
        };
        let inside = &onward[1..];
        let Some(length) = closing(inside, quote) else {
            return Err((format!("the quote in {name} is never closed"), "close it"));
        };
        self.rest = &inside[length + 1..];
        let after = self.take_line().trim();
        if !after.is_empty() && !after.starts_with('#') {
            let hint = "quote the whole value, with a backslash before each quote inside it";
            return Err((format!("{name} goes on after its closing quote"), hint));
        }
        if quote == '\'' {
            return fit(name, inside[..length].replace(r"\'", "'"));
        }
        template = Template { rest: &inside[..length], is_quoted: true, ..template };
        template.expand(self, true).and_then(|value| fit(name, value))
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.outer)(name).or_else(|| self.earlier.get(name).cloned())
    }
}

/// Where the first `quote` is that no backslash escapes.
fn closing(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    })
}

/// Refuses a value that no program can be given.
fn fit(name: &str, value: String) -> Result<String, Fault> {
    if name.len() + value.len() + 2 > LONGEST_ENTRY || value.contains('\0') {
        let cause = format!("{name} is over the limit of 128 KiB, or holds a NUL");
        return Err((cause, "put the value in a file of its own, and give its path"));
    }
    Ok(value)
}

/// What is left to read of the value of `name`.
struct Template<'a> {
    name: &'a str,
    rest: &'a str,
    /// Only double quotes give a backslash a meaning.
    is_quoted: bool,
    /// How many `${` are open.
    depth: usize,
}

impl<'a> Template<'a> {
    /// Reads to the end, or past the `}` of the innermost open `${`. The variables in a part that
    /// is not used need not be set.
    fn expand(&mut self, parser: &Parser, is_used: bool) -> Result<String, Fault> {
        let mut value = String::new();
        let mut braces = 0;
        while let Some(c) = self.rest.chars().next() {
            self.rest = &self.rest[c.len_utf8()..];
            match c {
                '\\' if self.is_quoted => value.push(self.escape()),
                '$' => value = fit(self.name, value + &self.substitute(parser, is_used)?)?,
                '}' if self.depth > 0 && braces == 0 => return Ok(value),
                _ => {
                    braces += i32::from(c == '{') - i32::from(c == '}');
                    value.push(c);
                }
            }
        }
        if self.depth > 0 { Err(self.unclear()) } else { Ok(value) }
    }

    /// After a backslash, which stands for itself unless an escape follows.
    fn escape(&mut self) -> char {
        let digits = self.rest.get(..4).and_then(|it| it.strip_prefix('0'));
        if let Some(code) = digits.and_then(|it| u8::from_str_radix(it, 8).ok()) {
            self.rest = &self.rest[4..];
            return code.into();
        }
        let mut escapes = "abfnrtv\"\\$".chars().zip("\x07\x08\x0c\n\r\t\x0b\"\\$".chars());
        escapes.find(|(letter, _)| self.takes(*letter)).map_or('\\', |(_, meaning)| meaning)
    }

    /// After a `$`.
    fn substitute(&mut self, parser: &Parser, is_used: bool) -> Result<String, Fault> {
        let is_braced = self.takes('{');
        let variable = self.take_name();
        if variable.is_empty() {
            // Compose reads `$$` as one dollar, a shell as a number, and most others as two.
            let is_unclear = is_braced || self.takes('$');
            return if is_unclear { Err(self.unclear()) } else { Ok("$".into()) };
        }
        let found = parser.variable(variable);
        if !is_braced || self.takes('}') {
            return match found {
                Some(value) => Ok(value),
                None if !is_used => Ok(String::new()),
                None if is_braced => Err(self.unset(variable)),
                // What follows the `$` may be the rest of a password.
                None => Err(self.unclear()),
            };
        }
        let empty_is_unset = self.takes(':');
        let found = found.filter(|value| !(empty_is_unset && value.is_empty()));
        let operator = ['-', '+', '?'].into_iter().find(|sign| self.takes(*sign));
        let operator = operator.filter(|_| self.depth < DEEPEST).ok_or_else(|| self.unclear())?;
        let uses_word = if found.is_some() { operator == '+' } else { operator == '-' };
        self.depth += 1;
        let word = self.expand(parser, is_used && uses_word)?;
        self.depth -= 1;
        match found {
            _ if uses_word => Ok(word),
            None if operator == '?' && is_used => Err(self.unset(variable)),
            found => Ok(found.unwrap_or_default()),
        }
    }

    fn takes(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn take_name(&mut self) -> &'a str {
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            return "";
        }
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        name
    }

    fn unclear(&self) -> Fault {
        (format!("the `$` in {} may be text or a variable", self.name), QUOTE_IT)
    }

    fn unset(&self, variable: &str) -> Fault {
        let cause = format!("{} uses the variable {variable}, which has no value", self.name);
        (cause, "set it on an earlier line, or give it a default, as in ${NAME:-default}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(String, String)>, BadEntry> {
        let outer = |name: &str| match name {
            "OUTER" => Some("shell".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        parse(text, &outer).into_iter().collect()
    }

    /// The values are those that `docker compose config` 5.5.1 gives.
    #[test]
    fn values_are_read_as_compose_reads_them() {
        for (text, value) in [
            ("X=My Shop", "My Shop"),
            ("  export X = a b  # note", "a b"),
            ("X: a=b", "a=b"),
            ("X=a#b", "a#b"),
            ("X = #fff", "#fff"),
            ("X=", ""),
            ("X=1\r\n\r\n# note\r\nX=2\r\n", "2"),
            (r"X=C:\temp\n", r"C:\temp\n"),
            ("X=it's", "it's"),
            (r#"X="a # b\t\"c\" \\ \$OUTER \q \0101" # note"#, "a # b\t\"c\" \\ $OUTER \\q A"),
            (r"X='$OUTER \n Let\'s'", r"$OUTER \n Let's"),
            ("X='one\n# two\nY=three'", "one\n# two\nY=three"),
            ("X=costs $5 or 6$", "costs $5 or 6$"),
            ("A=1\nX=$A-${A}x$OUTER", "1-1xshell"),
            ("OUTER=file\nX=$OUTER", "shell"),
            ("X=${PORT:-5432}", "5432"),
            ("X=${EMPTY:-a}/${EMPTY-b}/${PORT-c}", "a//c"),
            ("X=${EMPTY:+a}/${EMPTY+b}/${PORT+c}/${OUTER:+d}", "/b//d"),
            ("X=${PORT:-${HOST:-${OUTER}}}!", "shell!"),
            ("X=${OUTER:-${PORT}}${OUTER:?set it}${EMPTY?set it}", "shellshell"),
            (r#"X=${PORT:-{"a":1}}"#, r#"{"a":1}"#),
        ] {
            let last = read(text).unwrap().pop();
            assert_eq!(last, Some(("X".into(), value.into())), "{text}");
        }
        // Its manual makes this a comment, though the program does not.
        assert_eq!(read("X= # note").unwrap(), [("X".into(), String::new())]);
        assert_eq!(read("OUTER\nPORT\n").unwrap(), [("OUTER".into(), "shell".into())]);
    }

    #[test]
    fn what_would_be_misread_is_refused_without_its_value() {
        let doubling = format!("X=hunter\n{}", "X=$X$X\n".repeat(100));
        for (text, line, cause) in [
            ("A='1\n2'\nX=pa$$hunter", 3, "the `$` in X"),
            ("X=pa$hunter", 1, "the `$` in X"),
            ("X=${hunter", 1, "the `$` in X"),
            ("X=${A/hunter/b}", 1, "the `$` in X"),
            (&format!("X={}", "${A:-".repeat(100_000)), 1, "the `$` in X"),
            ("X=hunter${PORT}", 1, "the variable PORT"),
            ("X=${EMPTY:?hunter}", 1, "the variable EMPTY"),
            ("\nX=\"hunter\n", 2, "never closed"),
            ("X='a'hunter", 1, "after its closing quote"),
            ("my hunter=1", 1, "a variable's name"),
            ("=hunter", 1, "a variable's name"),
            ("# note\rX=hunter\r", 1, "a carriage return"),
            ("X=hunter\t# note", 1, "the `#` in X"),
            (&doubling, 16, "over the limit"),
        ] {
            let bad = read(text).unwrap_err();
            assert!(bad.cause.contains(cause) && !bad.cause.contains("hunter"), "{bad:?}");
            assert_eq!(bad.line, line, "{bad:?}");
        }
    }
}
