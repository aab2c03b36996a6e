//! Simple commands, and the syntax between them.

use std::mem;
use std::path::PathBuf;

use super::words::WORD_ENDS;
use super::wrappers::{Inner, operands, unwrap};
use super::{Call, DEEPEST, Scanner};

impl Scanner<'_> {
    /// Reads past the `closer`, or else to the end.
    pub fn commands(&mut self, closer: Option<&str>) {
        let mut piped = None;
        let mut is_function = false;
        while self.skip_blanks() && !closer.is_some_and(|it| self.eat(it)) {
            let word = self.peek_word();
            let after = self.rest[word.len()..].trim_start_matches(' ');
            let is_function_name = after.starts_with("()") && !word.contains(['=', '$', '"', '\''])
                || after.starts_with('{') && is_function;
            match word {
                "" if self.eat_line_break() => {}
                "" if self.eat("(") => _ = self.nested(Self::parentheses),
                "" if self.eat_any(&[";;", ";&"]) => self.skip_past(")"),
                "" if self.eat_any(&[";", "&", "|", ")"]) => piped = None,
                // A `cd` holds after a group, but not after a function is defined.
                "{" if self.eat(word) => match mem::take(&mut is_function) {
                    true => _ = self.nested(|it| it.commands(Some("}"))),
                    false => self.shell.cwd = self.nested(|it| it.commands(Some("}"))),
                },
                "[[" => self.skip_past("]]"),
                "case" => self.skip_past(")"),
                "if" | "then" | "elif" | "else" | "fi" | "while" | "until" | "do" | "done"
                | "esac" | "always" | "!" => _ = self.eat(word),
                "time" if !after.starts_with('-') => _ = self.eat(word),
                "for" if after.starts_with('(') => _ = self.eat(word),
                "function" | "coproc" => is_function = self.eat(word),
                _ if is_function_name && !word.is_empty() => is_function = self.eat(word),
                _ => piped = self.command(piped, closer).filter(|_| self.eat_any(&["|&", "|"])),
            }
        }
    }

    /// Reads what follows a `(`. As in bash, `((` is arithmetic only if it ends in `))`.
    pub fn parentheses(&mut self) {
        if self.eat("(") {
            let inner = self.as_written(&[')']);
            if !self.rest.starts_with(')') {
                self.script(inner);
            }
        }
        self.commands(Some(")"));
    }

    /// Every recursion passes through here, and one that is too deep drops the rest of its text.
    /// Like a subshell, it undoes any `cd`. Returns the folder that the scan ended in.
    pub fn nested<T>(&mut self, scan: impl FnOnce(&mut Self) -> T) -> PathBuf {
        let cwd = self.shell.cwd.clone();
        self.shell.depth += 1;
        if self.shell.depth > DEEPEST {
            self.rest = "";
            self.shell.was_too_deep = true;
        } else {
            scan(self);
        }
        self.shell.depth -= 1;
        mem::replace(&mut self.shell.cwd, cwd)
    }

    pub fn script(&mut self, script: &str) -> PathBuf {
        self.shell.scanner(script).nested(|it| it.commands(None))
    }

    /// Reads words that are no command: a test, an array, or a pattern of `case`.
    pub fn skip_past(&mut self, end: &str) {
        while self.skip_blanks() && !self.eat(end) && self.peek_word() != "esac" {
            match self.peek_word() {
                "" if self.eat_line_break() => {}
                // No comment starts in a regular expression such as `(#|a)`.
                "" => _ = (self.next(), self.eat("#")),
                _ => _ = self.text(WORD_ENDS),
            }
        }
    }

    /// Reads a simple command. Returns the text that it prints, where that is plain to see.
    fn command(&mut self, mut stdin: Option<String>, closer: Option<&str>) -> Option<String> {
        let mut words = Vec::new();
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        while self.skip_blanks() {
            let written = self.peek_word();
            match self.redirection() {
                Some("<") => inputs.push(self.text(WORD_ENDS)),
                Some("<<<") => stdin = Some(self.text(WORD_ENDS)),
                Some(operator @ ("<<" | "<<-")) => stdin = self.document(operator == "<<-"),
                Some("<(" | ">(" | "=(") => words.push(self.unknown(Self::parentheses)),
                Some(operator) => {
                    let target = self.text(WORD_ENDS);
                    let is_stream = operator.ends_with('&')
                        && target.chars().all(|c| c.is_ascii_digit() || c == '-');
                    // `>>` reads as two operators, of which the first has no target.
                    if !is_stream && !target.is_empty() {
                        outputs.push(target);
                    }
                }
                // zsh needs no `;` before a `}`, and no shell needs one in `for NAME do`.
                None if written.is_empty() || Some(written) == closer => break,
                None if written == "do" && words.len() == 2 && words[0] == "for" => break,
                None => self.argument(&mut words),
            }
        }
        self.run(&words, inputs, outputs, stdin.as_deref().unwrap_or_default());
        match words.split_first()? {
            (name, args) if name == "echo" => Some(operands(args, &[]).join(" ")),
            (name, args) if name == "printf" => Some(args.join("\n").replace("\\n", "\n")),
            _ => stdin.filter(|_| words == ["cat"]),
        }
    }

    /// Reads ahead to the body of a here-document. One that never ends is left to be read as
    /// commands, since it may be a shift such as `a[1<<n]`.
    fn document(&mut self, strips_tabs: bool) -> Option<String> {
        let written = self.as_written(WORD_ENDS);
        let name = written.replace(['\'', '"', '\\'], "");
        let mut rest = self.after_documents.unwrap_or(self.rest);
        let mut body = String::new();
        while !rest.is_empty() && self.shell.spend(name.len() + 1) {
            let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
            self.shell.spend(line.len());
            rest = next.trim_start_matches(|c| strips_tabs && c == '\t');
            // bash lets a substitution close on the last line.
            let is_end = |after: &&str| after.is_empty() || after.starts_with(['\n', ')']);
            if let Some(after) = rest.strip_prefix(&name).filter(is_end) {
                self.after_documents = Some(after);
                let expands = name == written;
                return Some(if expands { self.shell.scanner(&body).text(&[]) } else { body });
            }
            body.extend(rest.split_inclusive('\n').next());
        }
        None
    }

    fn run(&mut self, words: &[String], inputs: Vec<String>, outputs: Vec<String>, stdin: &str) {
        // Each call stores its words and its folder, and the guard joins that to each word.
        let word_cost = self.shell.cwd.as_os_str().len() + size_of::<String>();
        let stored = words.iter().map(String::len).sum::<usize>();
        if !self.shell.spend(stored + word_cost * (1 + words.len() + inputs.len() + outputs.len()))
        {
            return;
        }
        let (path, args) = words.split_first().map_or(("", words), |(path, args)| (path, args));
        let program = path.rsplit('/').next().unwrap_or(path).to_lowercase();
        let inner = unwrap(&program, args);
        let within = self.shell.wrapper.replace(self.shell.calls.len());
        self.shell.calls.push(Call {
            program: program.clone(),
            path: path.into(),
            args: args.to_vec(),
            cwd: self.shell.cwd.clone(),
            inputs: if matches!(inner, Some(Inner::Command(_))) { vec![] } else { inputs.clone() },
            outputs,
            is_wrapper: inner.is_some(),
            within,
        });
        match (inner, program.as_str(), operands(args, &[])) {
            (Some(Inner::Command(words)), ..) => {
                self.shell.cwd = self.nested(|it| it.run(words, inputs, Vec::new(), stdin));
            }
            (Some(Inner::Script(script)), "eval", _) => self.shell.cwd = self.script(&script),
            (Some(Inner::Script(script)), ..) => _ = self.script(&script),
            (Some(Inner::Input), ..) => _ = self.script(stdin),
            (_, "cd" | "pushd", [folder, ..]) => self.shell.enter(folder),
            (_, "cd" | "pushd" | "popd", []) => {
                let goes_back = program == "popd" || args == ["-"];
                let folder = self.shell.value(if goes_back { "OLDPWD" } else { "HOME" });
                self.shell.enter(&folder);
            }
            (_, "for" | "select", [name, _, first, ..]) => self.shell.assign(name, first),
            _ => {}
        }
        self.shell.wrapper = within;
    }
}
