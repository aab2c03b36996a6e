//! What the grant says of commands in the forms that models write.

use std::path::Path;

use reconcilers::facts::agent_state::Refusal;
use reconcilers::manifest::{Allowed, Argv};
use reconcilers::plan::grant::Grant;
use reconcilers::resources::agent::judge::Place;

const WORKTREE: &str = "/work/a";

fn judge(allow: &[&str], script: &str) -> Result<(), Refusal> {
    let named = allow.iter().map(|entry| Allowed::try_from(entry.to_string()).unwrap());
    judge_under(&Grant::new(named.collect(), true), script)
}

fn judge_under(grant: &Grant, script: &str) -> Result<(), Refusal> {
    let place = Place {
        worktree: Path::new(WORKTREE),
        home: Path::new("/home/me"),
        readable: &[],
        settings: &[".host/settings.json"],
        look: |path| match path.strip_prefix("/work/a/link") {
            Ok(rest) => (Path::new("/etc").join(rest), true),
            Err(_) => (path.to_owned(), true),
        },
    };
    grant.judge(script, Path::new(WORKTREE), &place)
}

#[test]
fn an_engineers_work_inside_the_worktree_is_granted() {
    for script in [
        "git commit -m \"$(cat <<'EOF'\nIt's done; git push is not needed\nEOF\n)\"",
        "git commit -F - <<'EOF'\nrm -rf /\nEOF",
        "git commit -m One 2>&1 | tail -3",
        "cd src && git add -A && git commit -m One; cd ..",
        "git -C /work/a commit -m One",
        "cd \"$(git rev-parse --show-toplevel)\" && git --no-pager log --oneline -5",
        "GIT_EDITOR=true git rebase --continue",
        "git rebase origin/main; git checkout -- a.txt; git reset HEAD a.txt",
        "git branch --show-current; git stash list; git config user.name",
        "hiveform done 2>&1",
        "hiveform send --to-primary --message \"At $(git rev-parse HEAD), see \\`x\\`\"",
        "hiveform status",
        "mkdir -p a/b && touch a/b/c && chmod +x a/b/c && mv a/b/c d && rm -rf a",
        "sed -i 's/a/b/' src/*.py; sed -n 1,20p README.md",
        "cat > notes.md <<'EOF'\nText\nEOF",
        "echo ok > $HIVEFORM_NAME.task",
        "find . -name '*.pyc' -delete",
        "for f in a b; do echo $f; done > list 2>/dev/null",
        "pytest tests/test_x.py -k y | tail -20",
        "timeout 60 pytest",
        "ls | grep src",
        "grep -rn '/etc/passwd' src",
    ] {
        assert_eq!(judge(&["pytest *"], script), Ok(()), "{script}");
    }
}

#[test]
fn the_rest_is_refused_with_the_entry_that_would_permit_it() {
    for (script, entry) in [
        ("git push", "git push *"),
        ("git add -A && git push origin HEAD", "git push *"),
        ("bash -c 'git stash'", "git stash *"),
        ("echo $(git stash pop)", "git stash *"),
        ("git config core.hooksPath hooks", "git config *"),
        ("git branch -D main", "git branch *"),
        ("hiveform apply --confirm", "hiveform apply *"),
        ("npm install", "npm install *"),
        ("python3 -m pytest tests", "python3 -m pytest *"),
        ("./deploy.sh --now", "./deploy.sh *"),
        ("touch ../b/file", "touch ../b/file"),
        ("echo x >> ~/.bashrc", "echo x >> ~/.bashrc"),
        ("cd .. && rm -r b", "cd .. && rm -r b"),
        ("git -C ../b commit", "git -C ../b commit"),
        ("cp hook .git/hooks/pre-commit", "cp hook .git/hooks/pre-commit"),
        ("tee .host/settings.json", "tee .host/settings.json"),
        ("touch link/passwd", "touch link/passwd"),
        ("cat ~/.ssh/id_rsa", "cat ~/.ssh/id_rsa"),
        ("rm -rf $BUILD/", "rm -rf $BUILD/"),
        ("PATH=. ls", "PATH=. ls"),
    ] {
        let refusal = judge(&["pytest *"], script).expect_err(script);
        assert_eq!(refusal.allow.as_deref(), Some(entry));
        assert_eq!(judge(&[entry], script), Ok(()), "{script}");
    }
}

#[test]
fn only_a_reviewer_gives_a_verdict_and_it_changes_no_branch() {
    let reviewer = Grant::for_reviewer(&[Argv::of(&["pytest"]).unwrap()]);
    for script in [
        "git diff HEAD~ | head",
        "git blame a",
        "pytest -k x",
        "sed -i s/a/b/ x",
        "hiveform verdict pass",
    ] {
        assert_eq!(judge_under(&reviewer, script), Ok(()), "{script}");
    }
    for script in [
        "git commit -am Fix",
        "git checkout a",
        "git branch b",
        "git fetch",
        "hiveform done",
        "touch ../a2/x",
    ] {
        assert!(judge_under(&reviewer, script).is_err(), "{script}");
    }
    assert!(judge(&[], "hiveform verdict pass").is_err());
}
