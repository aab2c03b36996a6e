//! The destructive path and each of its refusals, on a real pseudo-terminal.

use super::{DELETE, Shop};
use crate::rig::{read, write};

const WHOLE: [&str; 5] = ["apply", "plan.json", "--confirm", "--confirm-ids", "workspace.api"];

#[test]
fn no_shorter_command_deletes() {
    let shop = Shop::doomed();
    shop.save_plan(&["plan"]);
    let refusals: [(&[&str], _, _); 6] = [
        (&["apply", "--confirm", "--confirm-ids", "workspace.api"], 1, "needs a saved plan"),
        (&["apply", "plan.json", "--confirm-ids", "workspace.api"], 1, "and --confirm"),
        (&[&WHOLE[..4], &["workspace.*"]].concat(), 1, "no destructive action at"),
        (
            &[&WHOLE[..4], &["workspace.api,trash"]].concat(),
            1,
            "no destructive action at \"trash\"",
        ),
        (&WHOLE[..3], 2, "unapproved"),
        (&["apply", "--confirm"], 2, "unapproved"),
    ];
    for (args, code, words) in refusals {
        shop.hiveform_at_terminal(args).exits(code).says(words);
    }
    shop.assert_intact();
    shop.plans(&[DELETE]);
}

#[test]
fn it_needs_a_person_at_a_terminal() {
    let shop = Shop::doomed();
    shop.save_plan(&["plan"]);
    shop.hiveform(&WHOLE).exits(1).says("needs a terminal");
    for (name, value) in [
        ("HIVEFORM_AUTOMATION", "1"),
        ("ANTIHALL_DEVSWARM_AUTOMATION", "1"),
        ("ANTIHALL_CALLER", "supervisor"),
    ] {
        shop.run_at_terminal(shop.hiveform_command(&WHOLE).env(name, value)).exits(1).says(name);
    }
    assert!(shop.is_open());
    shop.hiveform_at_terminal(&WHOLE).exits(0);
    assert!(!shop.api.exists());
}

#[test]
fn the_plan_must_be_registered_unedited_recent_and_unused() {
    let shop = Shop::doomed();
    let file = shop.repo.join("plan.json");
    let refused = |words| shop.hiveform_at_terminal(&WHOLE).exits(1).says(words);
    write(&file, &shop.hiveform(&["plan", "--json"]).stdout);
    refused("was not saved here by --out");

    shop.save_plan(&["plan"]);
    write(&file, &read(&file).replace("\"disposable\": []", "\"disposable\": [\".env\"]"));
    refused("has been edited since");

    shop.save_plan(&["plan"]);
    shop.backdate("UPDATE plans SET saved = ?");
    refused("within the last 15 minutes");
    assert!(shop.is_open());

    shop.apply_destructive().exits(0);
    shop.undo().exits(0);
    refused("already been used");
    shop.assert_intact();
}

#[test]
pub fn only_the_named_addresses_are_deleted() {
    let shop = Shop::new();
    shop.declare("[workspaces.ui]");
    shop.apply();
    shop.declare("state = 'absent'\n[workspaces.ui]\nstate = 'absent'");
    shop.save_plan(&["plan"]);
    shop.hiveform_at_terminal(&WHOLE).exits(2);
    shop.plans(&["workspace.ui:delete"]);
}

#[test]
pub fn consent_does_not_cover_what_changed_since() {
    let changes: [(fn(&Shop), _); 3] = [
        (|shop| _ = shop.commit(&shop.api, "late.txt", ""), "`tip` was"),
        (
            |shop| shop.declare("state = 'absent'\n[project]\ndisposable = ['.env']"),
            "`disposable` was",
        ),
        (|shop| shop.declare(""), "no longer planned"),
    ];
    for (change, words) in changes {
        let shop = Shop::doomed();
        shop.save_plan(&["plan"]);
        change(&shop);
        shop.hiveform_at_terminal(&WHOLE).exits(2).says(words);
        shop.assert_intact();
    }
}
