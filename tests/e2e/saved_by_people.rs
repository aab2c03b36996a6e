//! Files as people really save them.

use std::fs;
use std::os::unix::fs::symlink;

use crate::rig::{Rig, bash_event, read, write};

fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn the_manifests_line_endings_are_no_part_of_its_scripts() {
    let rig = Rig::new();
    let manifest = "version = 1\nsetup.run = '''\ntouch ~/ran\ntrue\n'''\n[workspaces.a]\n";
    write(&rig.repo.join("hiveform.toml"), &from_windows(manifest));
    rig.apply();
    assert!(rig.home.join("ran").exists());
    write(&rig.repo.join("hiveform.toml"), manifest);
    rig.assert_converged();

    write(&rig.repo.join("hiveform.toml"), &from_windows("version = 1\n\n[project]\nbsae = 'a'"));
    rig.hiveform(&["validate"]).exits(1).says("hiveform.toml:4:1");
}

#[test]
fn settings_are_edited_without_loss_or_left_alone_with_the_cause() {
    let own = "{\n\t\"mine\": [\"café\", 0.30000000000000004, 1.0715660391465826e-75, 18446744073709551615]\n}\n";
    let utf_16: Vec<_> = from_windows(own).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, manifest, added) in [
        ("home/.claude/settings.json", "hooks.agents = ['claude']", "hook --project"),
        ("home/.codex/hooks.json", "hooks.agents = ['codex']", "hook --project"),
        (
            "home/.anti-hall/settings.json",
            "anti_hall.settings = 'manage'\nretention.days = 7",
            "days",
        ),
        ("shop/.devswarm/config.json", "setup.run = 'make'", "make"),
    ] {
        let rig = Rig::new();
        let _app = file.starts_with("shop").then(|| rig.install_app("2.5.3"));
        let link = rig.root.join(file);
        let real = rig.root.join("dotfile");
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(&real, &link).unwrap();
        rig.manifest(manifest);
        for (bytes, cause) in [
            (&utf_16[..], "save it as UTF-8"),
            (b"{\n// mine\n}", "comments"),
            (b"{\"a\": 1,}", "trailing commas"),
            (b"{\n\"a\": [{\"b\": 18446744073709551616}]}", ":2 has an integer beyond 64 bits"),
            (b"[]", "not a JSON object"),
        ] {
            fs::write(&real, bytes).unwrap();
            rig.hiveform(&["apply", "--confirm"]).exits(2).says(cause);
            assert_eq!(fs::read(&real).unwrap(), bytes);
        }
        for text in ["", &from_windows(own)] {
            write(&real, text);
            rig.apply();
            assert!(read(&real).contains(added) && link.is_symlink(), "{file}");
        }
        let compact = |text: &str| text.replace(char::is_whitespace, "");
        assert!(compact(&read(&real)).starts_with(compact(own).trim_end_matches('}')));
    }
}

#[test]
fn a_skip_counts_with_a_byte_order_mark() {
    let (rig, ..) = Rig::with_store("");
    let event = bash_event(&rig.repo, "hivecontrol workspace read-messages");
    let verdict = || rig.run(&mut rig.hook_command(&event)).verdict();
    assert_eq!(verdict(), "native_read");
    write(
        &rig.home.join(".anti-hall/skip.json"),
        &from_windows("{\"devswarm-read-guard\": 1e15}\n"),
    );
    assert_eq!(verdict(), "allow");
}
