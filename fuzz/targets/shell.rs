//! The grant judges any script without a panic, and a quoted text is one word to its scanner.
#![no_main]

use std::path::Path;

use reconcilers::plan::grant::Grant;
use reconcilers::resources::agent::judge::Place;
use reconcilers::shell::scan;
use reconcilers::text::quoted;

libfuzzer_sys::fuzz_target!(|script: &str| {
    let worktree = Path::new("/work/a");
    let home = Path::new("/home/me");
    let look = |path: &Path| (path.to_owned(), true);
    let place = Place { worktree, home, readable: &[], settings: &[], look };
    let _ = Grant::new(Vec::new(), true).judge(script, worktree, &place);

    let calls = scan(&format!("echo {}", quoted(script)), worktree, &[]).calls;
    assert!(calls.iter().all(|call| call.program == "echo" && call.args.len() <= 1));
});
