//! The programs that a shell command would run, found without running any.
//!
//! Every branch and function body counts as run. `cd` and plain assignments are followed; any other
//! expansion leaves a mark that matches no name.

#[cfg(test)]
mod tests;
mod words;
mod wrappers;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use brush_parser::ast::{
    AndOr, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item,
    CompoundCommand as Compound, CompoundList, ExtendedTestExpr as Test, IoFileRedirectKind,
    IoFileRedirectTarget as Target, IoRedirect, RedirectList, SimpleCommand,
};
use brush_parser::{Parser, ParserOptions};

pub use wrappers::operands;
use wrappers::{Inner, unwrap};

/// How many scripts within scripts are followed.
const DEEPEST: usize = 16;
const BREAKS: [char; 8] = ['\n', ';', '&', '|', '(', ')', '{', '}'];
pub const UNKNOWN: &str = "\u{fffd}";

/// One program with its arguments, once wrappers such as `sudo` or `node` are taken off.
pub struct Call {
    /// The file name, in lower case.
    pub program: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// Files that are redirected to its input.
    pub inputs: Vec<String>,
}

pub fn calls(script: &str, cwd: &Path, home: &Path) -> Vec<Call> {
    let variables = HashMap::from([("HOME".into(), home.to_string_lossy().into_owned())]);
    let mut walk = Walk { calls: Vec::new(), cwd: cwd.to_owned(), variables, depth: 0 };
    walk.script(script);
    walk.calls
}

/// Joins without asking the file system.
pub fn resolve(cwd: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in cwd.join(path).components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
    }
    resolved
}

struct Walk {
    calls: Vec<Call>,
    cwd: PathBuf,
    variables: HashMap<String, String>,
    depth: usize,
}

/// What a command is given to read.
#[derive(Default)]
struct Input {
    text: Option<String>,
    files: Vec<String>,
}

impl Walk {
    /// The agent's shell may be zsh, and bash runs the lines before a syntax error, so a script that
    /// does not parse is tried piece by piece.
    fn script(&mut self, script: &str) {
        if self.depth > DEEPEST {
            return;
        }
        self.depth += 1;
        match Parser::new(script.as_bytes(), &ParserOptions::default()).parse_program() {
            Ok(program) => program.complete_commands.iter().for_each(|list| self.list(list)),
            Err(_) if script.contains(BREAKS) => {
                script.split(BREAKS).for_each(|it| self.script(it))
            }
            Err(_) => {
                let split = script.trim_start().split_once(' ');
                if let Some(("if" | "then" | "elif" | "else" | "while" | "until" | "do", rest)) =
                    split
                {
                    self.script(rest);
                }
            }
        }
        self.depth -= 1;
    }

    fn in_subshell(&mut self, walk: impl FnOnce(&mut Self)) {
        let cwd = self.cwd.clone();
        walk(self);
        self.cwd = cwd;
    }

    fn list(&mut self, list: &CompoundList) {
        for chain in list.0.iter().map(|item| &item.0) {
            let rest = chain.additional.iter().map(|(AndOr::And(it) | AndOr::Or(it))| it);
            for pipeline in [&chain.first].into_iter().chain(rest) {
                pipeline.seq.iter().fold(None, |piped, command| self.command(command, piped));
            }
        }
    }

    /// Returns the text that it prints, where that is plain to see.
    fn command(&mut self, command: &Command, piped: Option<String>) -> Option<String> {
        let redirects = match command {
            Command::Simple(simple) => return self.simple(simple, piped),
            Command::Compound(compound, redirects) => {
                self.compound(compound);
                redirects
            }
            Command::Function(function) => {
                self.in_subshell(|walk| walk.compound(&function.body.0));
                &function.body.1
            }
            Command::ExtendedTest(test, redirects) => {
                self.test(&test.expr);
                redirects
            }
        };
        let mut input = Input::default();
        for redirect in redirects.iter().flat_map(|RedirectList(all)| all) {
            self.redirect(redirect, &mut input);
        }
        self.run(&[], input);
        None
    }

    fn compound(&mut self, compound: &Compound) {
        match compound {
            // The parser takes `( (command) )` for a sum too.
            Compound::Arithmetic(sum) => self.in_subshell(|walk| walk.script(&sum.expr.value)),
            Compound::ArithmeticForClause(clause) => self.list(&clause.body.list),
            Compound::BraceGroup(group) => self.list(&group.list),
            Compound::Subshell(subshell) => self.in_subshell(|walk| walk.list(&subshell.list)),
            Compound::ForClause(clause) => {
                let values = clause.values.iter().flatten().map(|value| self.word(&value.value));
                let first = values.reduce(|first, _| first).unwrap_or(UNKNOWN.into());
                self.variables.insert(clause.variable_name.clone(), first);
                self.list(&clause.body.list);
            }
            Compound::CaseClause(clause) => {
                self.word(&clause.value.value);
                clause.cases.iter().flat_map(|case| &case.cmd).for_each(|list| self.list(list));
            }
            Compound::IfClause(clause) => {
                let elses = clause.elses.iter().flatten();
                let elses = elses.flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .for_each(|it| self.list(it));
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                self.list(&clause.0);
                self.list(&clause.1.list);
            }
            Compound::Coprocess(coprocess) => _ = self.command(&coprocess.body, None),
        }
    }

    fn test(&mut self, test: &Test) {
        match test {
            Test::And(a, b) | Test::Or(a, b) => [a, b].into_iter().for_each(|it| self.test(it)),
            Test::Not(inner) | Test::Parenthesized(inner) => self.test(inner),
            Test::UnaryTest(_, word) => _ = self.word(&word.value),
            Test::BinaryTest(_, a, b) => _ = [a, b].map(|word| self.word(&word.value)),
        }
    }

    fn simple(&mut self, command: &SimpleCommand, piped: Option<String>) -> Option<String> {
        let (mut words, mut input) = (Vec::new(), Input { text: piped, files: Vec::new() });
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut input);
        }
        if let Some(name) = &command.word_or_name {
            let expanded = self.word(&name.value);
            // An unquoted variable may hold a program with its first arguments.
            match name.value.starts_with('$') && !name.value.contains(['"', '\'']) {
                true => words.extend(expanded.split_whitespace().map(String::from)),
                false => words.push(expanded),
            }
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            words.extend(self.item(item, &mut input));
        }
        let printed = match words.split_first() {
            Some((name, args)) if name == "echo" => Some(operands(args, &[]).join(" ")),
            Some((name, args)) if name == "printf" => Some(args.join("\n").replace("\\n", "\n")),
            Some((name, [])) if name == "cat" => input.text.clone(),
            _ => None,
        };
        self.run(&words, input);
        printed
    }

    /// Returns the argument that it makes.
    fn item(&mut self, item: &Item, input: &mut Input) -> Option<String> {
        match item {
            Item::Word(word) => Some(self.word(&word.value)),
            Item::IoRedirect(redirect) => {
                self.redirect(redirect, input);
                None
            }
            Item::ProcessSubstitution(_, subshell) => {
                self.in_subshell(|walk| walk.list(&subshell.list));
                Some(UNKNOWN.into())
            }
            Item::AssignmentWord(assignment, whole) => {
                match (&assignment.name, &assignment.value) {
                    (AssignmentName::VariableName(name), AssignmentValue::Scalar(value)) => {
                        let value = self.word(&value.value);
                        let argument = format!("{name}={value}");
                        // Assignments can double a value again and again; no path is this long.
                        let value = if value.len() > 4096 { UNKNOWN.into() } else { value };
                        self.variables.insert(name.clone(), value);
                        Some(argument)
                    }
                    _ => Some(self.word(&whole.value)),
                }
            }
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect, input: &mut Input) {
        match redirect {
            IoRedirect::File(_, IoFileRedirectKind::Read, Target::Filename(file)) => {
                input.files.push(self.word(&file.value));
            }
            IoRedirect::File(_, _, Target::Filename(word) | Target::Duplicate(word))
            | IoRedirect::OutputAndError(word, _) => _ = self.word(&word.value),
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                self.in_subshell(|walk| walk.list(&subshell.list));
            }
            IoRedirect::File(_, _, Target::Fd(_)) => {}
            IoRedirect::HereString(_, word) => input.text = Some(self.word(&word.value)),
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                input.text = Some(self.document(&here.doc.value));
            }
            IoRedirect::HereDocument(_, here) => input.text = Some(here.doc.value.clone()),
        }
    }

    fn run(&mut self, words: &[String], input: Input) {
        let (program, args) = match words.split_first() {
            Some((path, args)) => (path.rsplit('/').next().unwrap_or(path).to_lowercase(), args),
            None => (String::new(), words),
        };
        match unwrap(&program, args) {
            Some(Inner::Command(words)) => return self.run(words, input),
            Some(Inner::Script(script)) if program == "eval" => self.script(&script),
            Some(Inner::Script(script)) => self.in_subshell(|walk| walk.script(&script)),
            Some(Inner::Input) => {
                self.in_subshell(|walk| walk.script(input.text.as_deref().unwrap_or_default()));
            }
            None if program == "cd" || program == "pushd" => {
                let folder = operands(args, &[]).first().unwrap_or(&self.variables["HOME"]);
                self.cwd = resolve(&self.cwd, folder);
            }
            None => {}
        }
        let (args, cwd) = (args.to_vec(), self.cwd.clone());
        self.calls.push(Call { program, args, cwd, inputs: input.files });
    }
}
