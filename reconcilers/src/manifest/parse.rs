//! From the manifest's text to what it declares, or to all of its errors at once.

use std::ops::Range;

use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer, Error};
use toml_parser::Source;
use toml_parser::lexer::TokenKind::{Dot, LeftCurlyBracket, LeftSquareBracket};

use super::diagnostic::{Diagnostic, MOST_ERRORS, Problem, nearest};
use super::{Manifest, each, validate};

pub(super) const MOST_WORKSPACES: usize = 5000;
/// Bounds the parser's memory: each bracket or dot may open a table, which takes 600 bytes. A
/// manifest of 5,000 workspaces in dotted keys has fewer than 100,000 of them.
const MOST_OPENERS: usize = 150_000;
const QUOTE_IT: &str = "put the branch in quotes, like [workspaces.\"feat/v1.2\"]";

/// `resolve` may add problems of its own, so that they are reported with the others.
pub(crate) fn parse<T>(
    text: &str,
    resolve: impl FnOnce(Manifest, &mut Vec<Problem>) -> T,
) -> Result<T, Vec<Diagnostic>> {
    within_reach(text)?;
    let document = || {
        let document = DeTable::parse(text).map_err(|error| vec![syntax_error(text, &error)])?;
        expanded(document).map_err(|diagnostic| vec![diagnostic])
    };
    let mut diagnostics = Vec::new();
    let manifest = match Manifest::deserialize(Deserializer::from(document()?)) {
        Ok(manifest) => Some(manifest),
        Err(_) => salvage(text, &mut diagnostics),
    };
    if let Some(manifest) = manifest {
        let mut problems = validate::problems(&manifest);
        let resolved = resolve(manifest, &mut problems);
        if problems.is_empty() && diagnostics.is_empty() {
            return Ok(resolved);
        }
        let document = document()?;
        diagnostics.extend(problems.into_iter().map(|problem| problem.locate(document.get_ref())));
    }
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    diagnostics.dedup();
    diagnostics.truncate(MOST_ERRORS);
    Err(diagnostics)
}

type Document<'a> = toml::Spanned<DeTable<'a>>;

fn within_reach(text: &str) -> Result<(), Vec<Diagnostic>> {
    let tokens = Source::new(text).lex();
    let mut openers =
        tokens.filter(|token| matches!(token.kind(), Dot | LeftCurlyBracket | LeftSquareBracket));
    let Some(opener) = openers.nth(MOST_OPENERS) else { return Ok(()) };
    Err(vec![Diagnostic {
        message: format!("the manifest is over the limit of {MOST_OPENERS} tables, lists and dots"),
        span: opener.span().start()..opener.span().end(),
        help: Some(format!("it may hold {MOST_WORKSPACES} workspaces")),
    }])
}

fn expanded(mut document: Document) -> Result<Document, Diagnostic> {
    each::expand(document.get_mut()).map(|()| document)
}

pub(super) fn too_many_workspaces(span: Range<usize>) -> Diagnostic {
    Diagnostic {
        message: format!("the manifest is over the limit of {MOST_WORKSPACES} workspaces"),
        span,
        help: Some("take out the ones that are finished; they stay on record".into()),
    }
}

/// serde stops at its first error, so each offending entry is cut out and the rest is read again.
/// It is parsed anew each time, since a copy would double the memory.
fn salvage(text: &str, diagnostics: &mut Vec<Diagnostic>) -> Option<Manifest> {
    while diagnostics.len() < MOST_ERRORS {
        let mut document = DeTable::parse(text).ok()?;
        if !diagnostics.iter().all(|earlier| cut(document.get_mut(), &earlier.span)) {
            break;
        }
        let error = match Manifest::deserialize(Deserializer::from(expanded(document).ok()?)) {
            Ok(manifest) => return Some(manifest),
            Err(error) => error,
        };
        let diagnostic = reword(text, &error);
        // A manifest of another version may have other keys, so errors about them would mislead.
        if diagnostic.message.starts_with("unknown version") {
            *diagnostics = vec![diagnostic];
            return None;
        }
        diagnostics.push(diagnostic);
    }
    None
}

fn cut(table: &mut DeTable, span: &Range<usize>) -> bool {
    let covers = |outer: Range<usize>| {
        !span.is_empty() && outer.start <= span.start && span.end <= outer.end
    };
    let mut culprit = None;
    for (key, value) in table.iter_mut() {
        if let DeValue::Table(inner) = value.get_mut()
            && cut(inner, span)
        {
            return true;
        }
        if covers(key.span()) || covers(value.span()) {
            culprit = Some(key.clone());
            break;
        }
    }
    culprit.and_then(|key| table.remove(&key)).is_some()
}

/// Puts serde's messages in the manifest's terms, with the nearest key or value.
fn reword(text: &str, error: &Error) -> Diagnostic {
    let said = error.message();
    let span = error.span().unwrap_or_default();
    if said == "missing field `version`" {
        let help = Some("start the file with `version = 1`".into());
        return Diagnostic { message: "the manifest has no version".into(), span: 0..0, help };
    }
    let said = &said.replace("`, there are no fields", "`, expected no key in this table");
    let unknown =
        [("unknown field `", "key"), ("unknown variant `", "value")].into_iter().find_map(
            |(prefix, what)| Some((what, said.strip_prefix(prefix)?.rsplit_once("`, expected ")?)),
        );
    let Some((what, (typed, expected))) = unknown else {
        let plain = [
            ("a sequence", "a list"),
            ("a nonzero usize", "a number above 0"),
            ("a nonzero u32", "a number above 0"),
            ("a map", "a table"),
        ];
        let message =
            plain.iter().fold(said.to_owned(), |text, (jargon, word)| text.replace(jargon, word));
        return Diagnostic { message, span, help: None };
    };
    let help = match nearest(typed, expected.split('`').skip(1).step_by(2)) {
        Some(near) => format!("did you mean `{near}`?"),
        None if line_at(text, span.start).starts_with("[workspaces.") => QUOTE_IT.into(),
        None => format!("expected {expected}"),
    };
    Diagnostic { message: format!("unknown {what} `{typed}`"), span, help: Some(help) }
}

fn syntax_error(text: &str, error: &Error) -> Diagnostic {
    let span = error.span().unwrap_or_default();
    let line = line_at(text, span.start);
    let help = if line.contains(['“', '”', '‘', '’']) {
        Some("TOML needs straight quotes (\"), and this line has curly ones")
    } else if line.contains('\u{a0}') {
        Some("this line has a no-break space; type a plain one")
    } else if line.starts_with("```") {
        Some("this is a Markdown fence; remove it, and the one at the end")
    } else if !line.starts_with("[workspaces.") {
        None
    } else if error.message().contains("duplicate") {
        Some("each workspace has one table; merge the two")
    } else {
        (!line.contains('"')).then_some(QUOTE_IT)
    };
    Diagnostic { message: error.message().to_owned(), span, help: help.map(Into::into) }
}

/// The line that holds a byte, without its indentation.
fn line_at(text: &str, byte: usize) -> &str {
    let start = text.get(..byte).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
    text[start..].lines().next().unwrap_or_default().trim_start_matches([' ', '\t'])
}
