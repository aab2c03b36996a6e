//! `clean --forget`.

use super::Shop;
use crate::rig::outline;
use crate::steering::commands::answering;

#[test]
fn finished_tables_and_branches_go_and_the_record_satisfies_after() {
    let shop = Shop::new(
        "\n# The plan.\n\n# About a.\n[workspaces.a]\n\n[workspaces.given-up]\n\n\
         # About b.\n[workspaces.b]\nafter = ['a']\npaused = false",
    );
    shop.commit(&shop.worktree("given-up"), "unlanded", "mine");
    shop.hiveform(&["drop", "given-up"]).exits(0);
    shop.land("a", "a");
    let before = shop.text();
    let branches = || shop.git(&shop.repo, &["branch", "--format=%(refname:short)"]);
    answering(&shop, "no", &["clean", "--forget"]).exits(2);
    assert_eq!(shop.text(), before);

    answering(&shop, "yes", &["clean", "--forget"]).exits(0);

    let left = "\n# The plan.\n\n# About b.\n[workspaces.b]\nafter = ['a']\npaused = false\n";
    assert!(shop.text().ends_with(left), "{}", shop.text());
    assert_eq!(branches(), "b\nmain");
    shop.assert_converged();
    shop.hiveform(&["add", "c", "--after", "a"]).exits(0);
    assert_eq!(shop.outline(), ["workspace.c:create"]);
    let elsewhere = outline(&shop.in_fresh_clone(&["plan", "--json"]).json());
    assert_eq!(elsewhere, ["policy:create", "workspace.b:create", "workspace.c:create"]);

    shop.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(shop.git(&shop.repo, &["show", "given-up:unlanded"]), "mine");
}

#[test]
fn the_name_of_a_forgotten_task_can_be_used_again() {
    let shop = Shop::new("[workspaces.fix]\nprompt = 'One'");
    shop.land("fix", "one");
    answering(&shop, "yes", &["clean", "--forget"]).exits(0);
    shop.hiveform(&["add", "fix", "-p", "Two"]).exits(0);
    shop.apply();
    shop.land("fix", "two");
    assert_eq!(shop.files(), ["one", "two"]);
}
