//! `ui`, and `status` on a terminal, in a real tmux.

use super::{morning, row};
use crate::rig::{Crew, Rig, wait_until, wait_until_ended};

struct Pane<'a>(&'a Rig);

impl Pane<'_> {
    fn tmux(&self, words: &[&str]) -> String {
        let mut tmux = self.0.command("tmux", &self.0.repo);
        self.0
            .run(tmux.args(["-u", "-S"]).arg(self.0.home.join("socket")).args(words))
            .exits(0)
            .stdout
    }

    #[track_caller]
    fn press(&self, keys: &[&str], shows: &str) {
        self.tmux(&[&["send-keys"], keys].concat());
        self.shows(shows);
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        wait_until(&format!("it shows {text}"), || {
            self.tmux(&["capture-pane", "-p"]).contains(text)
        });
    }
}

#[test]
fn it_follows_events_obeys_its_keys_and_gives_the_terminal_back() {
    let crew = morning();
    crew.hiveform(&["ui"]).exits(1).says("needs a terminal");
    let pane = Pane(&crew);
    let script = "for n in 1 2; do sh -c 'echo $$ > ~/pid; exec hiveform ui'; echo ended $n $(stty -a | grep -o -e -*icanon); read line; done";
    pane.tmux(&["new", "-d", "-x", "100", "-y", "30", "sh", "-c", script]);
    pane.shows("working on feat/api");
    pane.press(&["Tab"], "+show");
    pane.press(&["Tab"], "from feat/api");
    pane.press(&["Enter"], "leaves it running");
    pane.press(&["C-b", "d"], "q quit");

    pane.press(&["r", "Postgres", "Enter"], "Sent to feat/api");
    pane.shows("1 needs you");
    pane.press(&["Up", "Up", "a"], "Approve feat/search at");
    pane.press(&["y"], "2 actions to apply");
    assert_eq!(row(&crew, "feat/search")["stage"], "landing");
    pane.press(&["x", "No tests", "Enter"], "Rejected feat/search");
    assert_eq!(row(&crew, "feat/search")["stage"], "working");

    for (columns, rows) in [("10", "3"), ("120", "40")] {
        pane.tmux(&["resize-window", "-x", columns, "-y", rows]);
    }
    pane.shows("Your work was not accepted: No tests");
    pane.press(&["q"], "ended 1 icanon");
    pane.press(&["Enter"], "BRANCH");
    crew.script(&crew.home, "kill $(cat pid)");
    pane.shows("ended 2 icanon");
    assert_eq!(pane.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
}

#[test]
fn it_admits_a_failed_look_and_ends_with_its_terminal() {
    let crew = Crew(Rig::new());
    crew.manifest("[workspaces.a]");
    crew.apply();
    let pane = Pane(&crew);
    pane.tmux(&["new", "-d", "sh", "-c", "echo $$ > ~/pid; exec hiveform ui"]);
    pane.shows("Nothing needs you");
    crew.manifest("oops");
    pane.shows("This is out of date");
    assert!(!pane.tmux(&["capture-pane", "-p"]).contains("Nothing needs you"));

    pane.tmux(&["kill-server"]);
    wait_until_ended(&crew.home.join("pid"));
}

#[test]
fn its_keys_edit_a_task_and_show_the_plan_before_anything_is_applied() {
    let crew = Crew(Rig::new());
    crew.manifest("[workspaces.a]\nprompt = 'Old'");
    crew.apply();
    let manifest = || crate::rig::read(&crew.repo.join("hiveform.toml"));
    let pane = Pane(&crew);
    pane.tmux(&["new", "-d", "-x", "100", "-y", "40", "hiveform", "ui"]);
    pane.shows("Nothing needs you");
    pane.press(&["?"], "e amend");

    pane.press(&["e", "New", "Enter"], "+prompt  = New");
    pane.press(&["Enter"], "The manifest has the edit");
    assert_eq!(crew.outline(), ["workspace.a:update"]);
    pane.press(&["v", "y"], "has landed nothing");
    pane.press(&["Enter"], "The manifest is as it was");
    pane.press(&["s", "y"], "it starts afresh");
    pane.press(&["y", "Enter"], "Press Enter to go back");
    pane.press(&["Enter"], "Applied.");
    crew.assert_converged();
    pane.press(&["n", "b -p 'Do b'", "Enter"], "+prompt  = Do b");
    pane.press(&["Enter"], "The manifest has the edit");
    pane.press(&["d", "n", "d", "y"], "declared archived");
    pane.press(&["Enter"], "The manifest has the edit");
    assert!(manifest().contains("attempt = 2\nstate = \"archived\""), "{}", manifest());

    crew.hiveform_in(&crew.worktree("a"), &["propose", "c", "-p", "Do c"]).exits(0);
    pane.shows("proposed");
    pane.press(&["Up", "Up", "c"], "Accept the proposal c?");
    pane.press(&["y"], "+prompt  = Do c");
    assert!(manifest().contains("[workspaces.c]"), "{}", manifest());
}

#[test]
fn the_table_comes_before_any_scan_ends_and_the_marks_follow() {
    for (command, rows) in [("ui", "30"), ("status", "30"), ("status", "3")] {
        let crew = Crew(Rig::new());
        crew.manifest("[workspaces.edited]\n[workspaces.finished]\n[workspaces.other]");
        crew.apply();
        crew.commit(&crew.worktree("finished"), "work", "");
        crew.hiveform_in(&crew.worktree("finished"), &["done"]).exits(0);
        crew.script(&crew.repo, "git merge -q finished; git push -q");
        crate::rig::write(&crew.worktree("edited").join("notes.md"), "");
        crew.intercept_git(
            "case \"$*\" in *' status '*) until [ -e ~/go ]; do sleep 0.05; done ;; esac",
        );
        let pane = Pane(&crew);
        let script = format!("echo before; hiveform {command}; read line");
        pane.tmux(&["new", "-d", "-x", "80", "-y", rows, "sh", "-c", &script]);
        let screen = || pane.tmux(&["capture-pane", "-p", "-S", "-"]);
        pane.shows(if rows == "3" { "edited" } else { "Looking for uncommitted work" });
        assert!(screen().contains("edited") && !screen().contains('*'), "{}", screen());

        crate::rig::write(&crew.home.join("go"), "");
        wait_until("it has its verdict", || screen().contains("Nothing needs you"));
        let shown = screen();
        assert!(shown.contains("+0 -1 *") && !shown.contains("Looking"), "{shown}");
        assert_eq!(shown.matches("BRANCH").count(), 1, "{shown}");
        assert!(command == "ui" || shown.starts_with("before\nBRANCH"), "{shown}");
    }
}
