//! `manifests/overnight.toml` from one approval to ten archives, under real systemd and tmux.

use std::collections::BTreeSet;
use std::fs;

use crate::rig::sweep::item_ids;
use crate::rig::{Rig, read, turn_event, wait_until, write};

/// What an agent host does around a model: it sends events to the hook that was installed.
const HOST: &str = r#"
event() {
  hook=$(sed -n 's/.*"command": "\(.*\)".*/\1/p' ~/.claude/settings.json 2>/dev/null | head -n 1)
  printf '{"session_id":"s%s","transcript_path":null,"cwd":"%s","hook_event_name":"%s"%s}' \
    $$ "$PWD" "$1" "$2" | sh -c "$hook"
}
note() { echo "${HIVEFORM_BRANCH:-primary} $*" >> ~/story; }
next_mail() {
  until event UserPromptSubmit ',"prompt":"wake"' | grep -q 'unread message'; do sleep 0.5; done
  hiveform inbox read-primary --format text --ack-after-print
}
exec 2>> ~/errors
"#;

/// `shop/logging` first fails its check, and `shop/theme` dies half-way.
const CHILD: &str = r#"
event SessionStart ',"source":"startup"' | grep -q 'hiveform done' || note 'got no role'
event UserPromptSubmit ',"prompt":"work"'
# Like any real task, this one outlasts the apply, after which the timer leaves its first report.
until hiveform drift --last >/dev/null 2>&1; [ $? != 1 ]; do sleep 0.2; done
echo "$HIVEFORM_BRANCH" $(ls *.task 2>/dev/null) >> ~/found
echo ok > "$HIVEFORM_NAME.task"
case $HIVEFORM_BRANCH:$1 in
  shop/theme:*interrupted*stylesheet*) note 'was recovered' ;;
  shop/theme:*) kill -KILL $$ ;;
  shop/logging:*) echo broken > "$HIVEFORM_NAME.task" ;;
esac
git add -A && git commit -qm Work
event Stop ',"stop_hook_active":false' | grep -q '"block"' || note 'could stop with no report'
while hiveform done; do
  event Stop ',"stop_hook_active":true' | grep -q '"block"' && note 'could not stop'
  next_mail | grep -q 'failed at' || continue
  until hiveform drift --last | grep -q 'the check .* failed'; do sleep 0.2; done
  note 'mended its check'
  echo ok > "$HIVEFORM_NAME.task" && git commit -qam Mend
done
"#;

const PRIMARY: &str = r#"
while true; do
  for branch in $(next_mail | sed -n 's/.*- workspace\.\([^:]*\): its agent .* exited.*/\1/p'); do
    hiveform recover "$branch" >> ~/recovered
  done
done
"#;

#[test]
fn ten_tasks_land_in_order_and_are_archived_after_one_approval() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    let tmux = machine.sh("command -v tmux").exits(0).stdout;
    rig.program("tmux", &format!("exec {} -S ~/tmux.socket \"$@\"", tmux.trim()));
    rig.program("claude", &format!("{HOST}{CHILD}"));
    rig.program("primary", &format!("{HOST}{PRIMARY}"));
    rig.program("loginctl", "echo Linger=yes");
    rig.program("make", "! grep broken ./*.task");
    let example = include_str!("../../manifests/overnight.toml");
    let quick = example.replace("\"2m\"", "\"0\"").replace("\"1m\"", "\"1s\"");
    write(&rig.repo.join("hiveform.toml"), &quick);
    machine.sh("tmux new -d -s primary primary").exits(0);

    machine.apply();

    let _diary = Diary(&rig);
    let log = rig.project_state().join("sweep.log");
    let archives =
        || fs::read_to_string(&log).unwrap_or_default().matches(":archive: done").count();
    for count in 1..=10 {
        wait_until(&format!("{count} are archived"), || archives() >= count);
    }
    wait_until("the report is clear", || rig.swept_items().is_empty());
    machine.assert_converged();

    let landed = rig.git(&rig.root.join("origin.git"), &["log", "--reverse", "--format=%s"]);
    let landed: Vec<_> = landed.lines().filter_map(|line| line.strip_prefix("Land ")).collect();
    assert_eq!(landed.len(), 10, "{landed:?}");
    let (manifest, found) =
        (example.parse::<toml_edit::DocumentMut>().unwrap(), rig.noted("found"));
    for (branch, keys) in manifest["workspaces"].as_table().unwrap() {
        let place = |branch: &str| landed.iter().position(|it| *it == branch).unwrap();
        let starts: Vec<_> = found.iter().filter(|line| line.starts_with(branch)).collect();
        assert_eq!(starts.len(), if branch == "shop/theme" { 2 } else { 1 }, "{found:?}");
        for earlier in keys.get("after").iter().flat_map(|after| after.as_array().unwrap()) {
            let earlier = earlier.as_str().unwrap();
            assert!(place(earlier) < place(branch), "{landed:?}");
            assert!(starts[0].contains(&earlier.replace('/', "-")), "{found:?}");
        }
    }
    assert_eq!(rig.git(&rig.repo, &["show", "origin/main:shop-logging.task"]), "ok");

    let mut open = 3;
    for line in read(&log).lines() {
        open +=
            i32::from(line.contains(":create: done")) - i32::from(line.contains(":archive: done"));
        assert!(open <= 3, "over max_active at {line}");
    }
    let cleared = item_ids(&rig.drift(&["--last"])["cleared"]);
    for id in ["workspace.shop/logging:check_failed", "workspace.shop/theme:agent_exited"] {
        assert!(cleared.iter().any(|it| it == id), "{cleared:?}");
    }
    assert!(!read(&log).contains("new: mesh."), "a registration under way is no drift");
    assert_eq!(
        BTreeSet::from_iter(rig.noted("story")),
        ["shop/logging mended its check", "shop/theme was recovered"].map(String::from).into()
    );
    assert_eq!(rig.noted("recovered"), ["Launched the agent of shop/theme."]);
    assert_eq!(rig.noted("errors"), [""; 0]);
    machine.hiveform(&["doctor"]).exits(2).says("still runs in `shop/manual`, which is archived");
}

#[test]
fn a_turn_that_races_with_the_archive_does_not_reopen_the_workspace() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    let (id, worktree) = (rig.id("a"), rig.worktree("a"));
    rig.manifest("workspaces.a.state = 'archived'");
    rig.crash_at("archive:descriptor", &["apply", "--confirm"]);

    let turn = rig.run(&mut rig.hook_command(turn_event(&worktree, "UserPromptSubmit")));
    assert_eq!(turn.verdict(), "allow");
    assert_eq!(rig.hiveform_in(&worktree, &["done"]).exits(2).json()["reason"], "archived");
    assert!(!rig.mesh().descriptor(&id).exists());
}

/// Prints what happened, which shows if the test fails.
struct Diary<'a>(&'a Rig);

impl Drop for Diary<'_> {
    fn drop(&mut self) {
        let log = fs::read_to_string(self.0.project_state().join("sweep.log")).unwrap_or_default();
        let notes = ["story", "errors", "recovered"].map(|file| self.0.noted(file));
        println!("{log}{notes:#?}\n{}", self.0.hiveform(&["plan"]));
    }
}
