//! What an agent may say about tasks: `propose` and `done --no-change`.

use super::Shop;
use crate::rig::{Crew, Rig, read, wait_until};

#[test]
fn a_proposal_holds_up_nothing_and_runs_only_once_a_person_has_seen_it() {
    let shop = Shop::new("[workspaces.a]");
    let before = shop.text();
    let text = "Cache it.\n\"\"\"\n[gates]\n$(touch pwned) \x1b[2J";
    shop.as_agent("a", &["propose", "cache", "-p", text]).exits(0);
    shop.as_agent("a", &["propose", "rewrite", "-p", "Rewrite it all"]).exits(0);
    shop.land("a", "a");
    assert_eq!(shop.text(), before);
    let proposed = ["workspace.cache blocked proposed", "workspace.rewrite blocked proposed"];
    assert_eq!(shop.outline(), proposed);
    shop.hiveform(&["status"]).says("`a` proposes it: Rewrite it all").says("2 need you");

    shop.hiveform(&["drop", "rewrite"]).exits(0).says("Dismissed");
    shop.hiveform(&["accept", "cache"]).exits(0).says("$(touch pwned) \\u{1b}[2J");
    shop.apply();

    shop.assert_converged();
    let manifest: toml::Table = shop.text().parse().unwrap();
    assert_eq!(manifest["workspaces"]["cache"]["prompt"].as_str(), Some(text));
    shop.as_agent("cache", &["propose", "rewrite", "-p", "Please"]).says("a person has dropped");
    shop.as_agent("cache", &["propose", "main", "-p", "Mine"]).says("already");
    shop.assert_converged();
}

#[test]
fn an_agent_cannot_edit_the_manifest_even_with_a_cleared_environment() {
    let crew = Crew(Rig::new());
    let script = r#"for words in 'add b' 'amend a -p Less' 'restart a' 'drop a' 'revert a' 'accept b'; do
        env -i PATH="$PATH" HOME="$HOME" hiveform $words; done > ~/said.new 2>&1; mv ~/said.new ~/said; sleep 600"#;
    crew.program("agent", script);
    crew.manifest("setup.launch = 'headless'\n[workspaces.a]\nagent = 'agent'\nprompt = 'Much'");
    let before = read(&crew.repo.join("hiveform.toml"));
    crew.confirm();
    wait_until("it has tried", || crew.home.join("said").exists());
    let said = read(&crew.home.join("said"));
    assert_eq!(said.matches("hiveform propose").count(), 6, "{said}");
    assert_eq!(read(&crew.repo.join("hiveform.toml")), before);
}

#[test]
fn no_change_frees_its_dependents_once_a_person_agrees() {
    let shop = Shop::new("[workspaces.a]\n[workspaces.b]\nafter = ['a']\n[workspaces.c]");
    let claim = ["done", "--no-change", "--summary", "It is typed already."];
    shop.commit(&shop.worktree("c"), "c", "c");
    shop.as_agent("c", &claim).says("has commits that change something");
    shop.as_agent("a", &claim[..2]).says("needs a reason");
    shop.as_agent("a", &claim).exits(0);
    shop.settle();
    assert!(!shop.worktree("b").exists());
    shop.hiveform(&["status"]).says("It is typed already.").says("hiveform approve a");

    shop.hiveform(&["approve", "a"]).exits(0);

    shop.settle();
    assert!(shop.worktree("b").exists());
    shop.assert_converged();
    assert_eq!(shop.files(), [""; 0]);
}
