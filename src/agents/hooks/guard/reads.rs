//! Reading the mesh's mail from its files.

use std::path::Path;

use reconcilers::shell::{Call, after_pattern, resolve};

use crate::adapters::anti_hall;

/// The files whose contents a call would take in, as they were written.
pub fn files_shown(Call { program, args, inputs, .. }: &Call) -> impl Iterator<Item = &str> {
    let named = match program.as_str() {
        "grep" | "egrep" | "fgrep" | "rg" => {
            after_pattern(args, &["-A", "-B", "-C", "-m", "-g", "-t", "--glob", "--include"])
        }
        "sed" | "gsed" => after_pattern(args, &[]),
        "awk" | "gawk" | "mawk" => after_pattern(args, &["-F", "-v"]),
        "cat" | "tac" | "bat" | "head" | "tail" | "less" | "more" | "nl" | "od" | "xxd"
        | "hexdump" | "strings" | "base64" | "cut" | "sort" | "uniq" | "diff" | "dd" | "jq"
        | "sqlite3" => args.iter().collect(),
        _ => Vec::new(),
    };
    let redirected = inputs.iter().filter(move |_| program != "wc");
    named.into_iter().chain(redirected).map(|file| {
        // `dd` and SQLite have spellings of their own.
        let uri = file.strip_prefix("file:").and_then(|uri| uri.split('?').next());
        uri.or(file.strip_prefix("if=")).unwrap_or(file)
    })
}

/// Whether the path, as it was written in `cwd`, names some of the mesh's mail.
pub fn is_mail(home: &Path, cwd: &Path, path: &str) -> bool {
    anti_hall::is_mail(home, &resolve(cwd, path))
}
