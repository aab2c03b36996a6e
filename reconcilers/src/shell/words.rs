//! Operators, quotes and expansions.

use super::{Scanner, UNKNOWN};

/// A `(` is not among them, as patterns such as `!(a|b)` and zsh's `*(N)` belong to their word.
pub const WORD_ENDS: &[char] = &[' ', '\t', '\n', ';', '&', '|', ')', '<', '>'];

impl<'a> Scanner<'a> {
    pub fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    pub fn eat_any(&mut self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.eat(prefix))
    }

    pub fn eat_line_break(&mut self) -> bool {
        let is_break = self.eat("\n");
        let after = self.after_documents.take_if(|_| is_break);
        self.rest = after.filter(|it| it.len() < self.rest.len()).unwrap_or(self.rest);
        is_break
    }

    /// Skips a comment too. Returns whether any text is left.
    pub fn skip_blanks(&mut self) -> bool {
        while self.eat_any(&[" ", "\t", "\\\n"]) {}
        if self.eat("#") {
            self.rest = self.rest.trim_start_matches(|c| c != '\n');
        }
        !self.rest.is_empty()
    }

    /// How the next word starts, as it is written. It is empty before an operator.
    pub fn peek_word(&self) -> &'a str {
        self.rest.split(|c| c == '(' || WORD_ENDS.contains(&c)).next().unwrap_or_default()
    }

    /// Reads a redirection or process substitution up to its target, and returns its operator.
    pub fn redirection(&mut self) -> Option<&'static str> {
        let operators = ["<(", ">(", "=(", "<<<", "<<-", "<<", "<&", "<", "&>", ">|", ">&", ">"];
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let operator = operators.into_iter().find(|it| rest.starts_with(it))?;
        self.rest = &rest[operator.len()..];
        self.skip_blanks();
        Some(operator)
    }

    /// Reads one word of a command. An assignment before the program is none of its `words`.
    pub fn argument(&mut self, words: &mut Vec<String>) {
        let written = self.peek_word();
        let word = self.text(WORD_ENDS);
        let after_name = written.trim_start_matches(is_in_name);
        if (after_name.starts_with('=') || after_name.starts_with("+="))
            && let Some((name, value)) = word.split_once('=')
        {
            self.shell.assign(name, value);
            if words.first().is_none_or(|it| ["declare", "env", "export"].contains(&it.as_str())) {
                self.shell.assigned.push(name.into());
            }
            words.extend((!words.is_empty()).then_some(word));
        } else if words.is_empty() && written.starts_with('$') && !written.contains(['"', '\'']) {
            // An unquoted variable may hold a program with its first arguments.
            words.extend(word.split_whitespace().map(String::from));
        } else {
            words.push(word);
        }
    }

    /// Reads up to one of `ends`, and past it if it is the only one. Returns the text without its
    /// quotes, after reading the commands that it substitutes. A here-document has no `ends`.
    pub fn text(&mut self, ends: &[char]) -> String {
        let is_quoted = matches!(ends, [] | ['"']);
        let is_escapable = |c| "$`\\".contains(c) || ends == [c];
        let mut text = String::new();
        while !(ends.len() > 1 && self.rest.starts_with(ends))
            && let Some(c) = self.next().filter(|c| ends != [*c])
        {
            let starts_path = !is_quoted && (text.is_empty() || text.ends_with('='));
            text += &match c {
                '\\' if self.eat("\n") => continue,
                '\\' if !is_quoted || self.rest.starts_with(is_escapable) => {
                    String::from_iter(self.next())
                }
                '\'' if !is_quoted => self.literal('\'', |_| false),
                '"' if !is_quoted => self.text(&['"']),
                '~' if starts_path && !self.rest.starts_with(is_in_name) => {
                    self.shell.value("HOME")
                }
                '$' if !is_quoted && self.eat("'") => {
                    self.literal('\'', |c| "\\'\"".contains(c)).replace("\\n", "\n")
                }
                '$' => self.expansion(),
                '`' => {
                    let script = self.literal('`', is_escapable);
                    self.unknown(|it| it.shell.scanner(&script).commands(None))
                }
                '(' if ends == WORD_ENDS && text.ends_with('=') => {
                    self.unknown(|it| it.skip_past(")"))
                }
                '(' if ends.contains(&')') => self.unknown(|it| it.text(&[')'])),
                c => c.into(),
            };
        }
        text
    }

    pub fn as_written(&mut self, ends: &[char]) -> &'a str {
        let start = self.rest;
        self.text(ends);
        &start[..start.len() - self.rest.len()]
    }

    /// The text before `end`, in which nothing expands.
    fn literal(&mut self, end: char, is_escapable: impl Fn(char) -> bool) -> String {
        let mut text = String::new();
        while let Some(c) = self.next().filter(|c| *c != end) {
            let is_escape = c == '\\' && self.rest.starts_with(&is_escapable);
            text.extend(if is_escape { self.next() } else { Some(c) });
        }
        text
    }

    /// Reads what follows a `$`.
    fn expansion(&mut self) -> String {
        let is_braced = self.eat("{");
        let name = self.rest.split(|c| !is_in_name(c)).next().unwrap_or_default();
        self.eat(name);
        match name {
            _ if is_braced && !self.eat("}") => self.unknown(|it| it.text(&['}'])),
            "" if self.eat("(") => self.unknown(Self::parentheses),
            "" if self.eat_any(&["$", "@", "*", "#", "?", "!"]) => UNKNOWN.into(),
            "" => "$".into(),
            _ => self.shell.value(name),
        }
    }

    /// Reads a part of a word whose value is not known.
    pub fn unknown<T>(&mut self, scan: impl FnOnce(&mut Self) -> T) -> String {
        self.nested(scan);
        UNKNOWN.into()
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
