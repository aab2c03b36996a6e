//! What `setup.include` and `.worktreeinclude` copy, and what they leave.

use std::fs;

use crate::rig::{Rig, read, write};

fn with_files(ignored: &str, files: &[&str]) -> Rig {
    let rig = Rig::new();
    rig.publish(&format!(
        "mkdir -p apps/web; touch apps/web/main.js; printf '{ignored}' >> .gitignore"
    ));
    files.iter().for_each(|file| write(&rig.repo.join(file), file));
    rig
}

/// The files that a new workspace has beside the tracked ones.
fn copied(rig: &Rig, include: &str) -> String {
    rig.manifest(&format!("setup.include = [{include}]\n[workspaces.a]"));
    rig.apply();
    assert_eq!(rig.git(&rig.worktree("a"), &["status", "--porcelain"]), "");
    rig.git(&rig.worktree("a"), &["ls-files", "--others"]).replace('\n', " ")
}

#[test]
fn a_pattern_matches_ignored_files_from_the_top() {
    let files = [
        ".env",
        "apps/web/.env",
        "apps/api/.env",
        "apps/web/deep/.env",
        "[id]/.env",
        "build/a.pem",
        "build/a.o",
        "open.pem",
    ];
    let rig = with_files("", &files);
    assert_eq!(
        copied(&rig, "'apps/*/.env', '[id]/.env', '*/*.pem'"),
        "[id]/.env apps/api/.env apps/web/.env build/a.pem"
    );
    rig.assert_converged();
}

#[test]
fn a_worktreeinclude_file_is_read_as_gitignore_is_however_it_was_saved() {
    let files = [
        ".env",
        "apps/web/.env",
        "apps/api/.env",
        "node_modules/dep/.env",
        "secrets/a/key",
        "secrets/a/note",
        "notes.txt",
    ];
    let rules = "# Local\n.env\n!apps/api/.env\nsecrets/*/key\nnotes.txt\nREADME.md\nnothing\n";
    for rules in [rules.to_owned(), format!("\u{feff}{}", rules[8..].replace('\n', "\r\n"))] {
        let rig = with_files("node_modules\\nsecrets/\\n", &files);
        write(&rig.repo.join(".worktreeinclude"), &rules);
        assert_eq!(copied(&rig, ""), ".env apps/web/.env secrets/a/key");
        rig.assert_converged();
    }
}

#[test]
fn a_folder_that_ignores_itself_is_copied() {
    let rig = with_files("", &["local/key"]);
    write(&rig.repo.join("local/.gitignore"), "*\n");
    assert_eq!(copied(&rig, "'local'"), "local/.gitignore local/key");
    rig.assert_converged();
}

#[test]
fn worktrees_inside_an_included_folder_are_left_out() {
    for ignored in [
        ".claude\\n",
        ".claude/worktrees/\\n*.local.json\\n",
        ".claude/worktrees/*\\n*.local.json\\n",
    ] {
        let rig = with_files(ignored, &[".claude/settings.local.json"]);
        rig.git(&rig.repo, &["worktree", "add", "-q", "--detach", ".claude/worktrees/other"]);
        assert_eq!(copied(&rig, "'.claude'"), ".claude/settings.local.json", "{ignored}");
        rig.delete("", "a");
    }
}

#[test]
fn an_environment_that_would_run_the_primarys_code_is_not_copied() {
    let rig = with_files(".venv\\n", &[".venv/pyvenv.cfg", "build/py/pyvenv.cfg", "build/data"]);
    rig.manifest("setup.include = ['.venv', 'build']\n[workspaces.a]");
    rig.hiveform(&["apply", "--confirm"])
        .says("a copy would run the Primary's code")
        .says("left out build/py");
    assert_eq!(rig.git(&rig.worktree("a"), &["ls-files", "--others"]), "build/data");
    assert_eq!(rig.outline(), ["setup blocked include_tied_to_primary"]);
}

#[test]
fn a_copy_links_to_the_worktrees_own_sources_and_is_older_than_them() {
    let rig = with_files("", &["build/main.o"]);
    std::os::unix::fs::symlink(rig.repo.join("apps/web"), rig.repo.join("build/web")).unwrap();
    assert_eq!(copied(&rig, "'build'"), "build/main.o build/web");
    let a = rig.worktree("a");
    write(&a.join("apps/web/main.js"), "its own");
    assert_eq!(read(&a.join("build/web/main.js")), "its own");
    let modified = |file| fs::metadata(a.join(file)).unwrap().modified().unwrap();
    assert!(modified("build/main.o") < modified("README.md"));
}
