//! Quotes and expansions.

use brush_parser::ParserOptions;
use brush_parser::word::{
    self, Parameter, ParameterExpr, TildeExpr, WordPiece, WordPieceWithSource,
};

use super::{UNKNOWN, Walk};

impl Walk {
    /// The word without its quotes, after walking the commands that it substitutes.
    pub fn word(&mut self, word: &str) -> String {
        if !word.contains(['$', '`', '\'', '"', '\\', '~']) {
            return word.to_owned();
        }
        let word = &without_quoted_documents(word);
        let pieces = word::parse(word, &ParserOptions::default());
        pieces.map_or(UNKNOWN.into(), |pieces| self.join(word, &pieces))
    }

    /// Like a word, but quotes are plain text in it.
    pub fn document(&mut self, text: &str) -> String {
        let pieces = word::parse_heredoc(text, &ParserOptions::default());
        pieces.map_or(UNKNOWN.into(), |pieces| self.join(text, &pieces))
    }

    fn join(&mut self, source: &str, pieces: &[WordPieceWithSource]) -> String {
        let mut joined = String::new();
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            match piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => joined += text,
                WordPiece::AnsiCQuotedText(text) => joined += &text.replace("\\n", "\n"),
                WordPiece::EscapeSequence(escape) => {
                    joined += escape.strip_prefix('\\').unwrap_or(escape)
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    joined += &self.join(source, inner)
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => joined += &self.variables["HOME"],
                WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter: Parameter::Named(name),
                    indirect: false,
                }) => joined += self.variables.get(name).map_or(UNKNOWN, String::as_str),
                WordPiece::CommandSubstitution(script)
                | WordPiece::BackquotedCommandSubstitution(script) => {
                    self.in_subshell(|walk| walk.script(script));
                    joined += UNKNOWN;
                }
                // `${a:-$(b)}` and `$(($(b)))` hold substitutions of their own.
                _ => {
                    self.document(source.get(start_index + 2..*end_index).unwrap_or_default());
                    joined += UNKNOWN;
                }
            }
        }
        joined
    }
}

/// Drops the body of each `$(cat <<'END' ...)`, as commit messages are written. The word parser
/// would end the substitution at a stray `)` in it, and take the rest for live shell text.
fn without_quoted_documents(mut word: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = word.split_once("$(cat <<")
        && let Some((opener, body)) = rest.split_once('\n')
    {
        let quoted = opener.trim_start_matches(['-', ' ']).strip_prefix(['\'', '"', '\\']);
        let end = quoted.map(|name| name.trim_end_matches(['\'', '"', ' ']));
        let lines = body.split_inclusive('\n').take_while(|line| Some(line.trim()) != end);
        let length = end.map(|_| lines.map(str::len).sum()).filter(|length| *length < body.len());
        kept += &format!("{before}$(cat <<{opener}\n");
        word = &body[length.unwrap_or(0)..];
    }
    kept + word
}
