//! The README and `docs/`: their manifests, shown output, command lines and links.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use wildmatch::WildMatch;

use crate::rig::{Rig, Run, read, write};

#[derive(Default)]
pub struct Page {
    path: PathBuf,
    /// The language and text of each fenced block.
    pub blocks: Vec<(String, String)>,
    spans: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let markdown = read(&path);
        let mut page = Self { path, ..Self::default() };
        let mut text = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.blocks.push((language.to_string(), String::new()));
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().1 = text.clone(),
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => {
                    let is_kept = |c: char| c.is_alphanumeric() || "-_".contains(c);
                    let anchor = text.to_lowercase().replace(' ', "-");
                    page.anchors.push(anchor.matches(is_kept).collect());
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Text(more) => text += &more,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.to_string());
                }
                _ => {}
            }
        }
        page
    }

    fn blocks(&self, wanted: &str) -> impl Iterator<Item = &String> {
        self.blocks.iter().filter(move |(language, _)| language == wanted).map(|(_, text)| text)
    }
}

fn pages() -> impl Iterator<Item = Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = walkdir::WalkDir::new(root.join("docs")).into_iter();
    let docs = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    docs.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name))).map(Page::read)
}

/// The words after `hiveform`, up to what a shell would do with the output.
fn arguments(line: &str) -> Option<Vec<String>> {
    let rest = line.split("| ").find_map(|part| part.trim().strip_prefix("hiveform "))?;
    let words = shlex::split(rest).expect(line);
    Some(words.into_iter().take_while(|word| word != ">").collect())
}

fn declare(rig: &Rig, manifest: &str) {
    let version = if manifest.contains("version = 1") { "" } else { "version = 1\n" };
    write(&rig.repo.join("hiveform.toml"), &format!("{version}{manifest}"));
}

#[test]
fn every_manifest_plans() {
    let rig = Rig::new();
    for page in pages() {
        for manifest in page.blocks("toml") {
            declare(&rig, manifest);
            let plan = rig.hiveform(&["plan"]);
            assert_eq!(plan.code, Some(0), "{}\n{plan}", page.path.display());
        }
    }
}

/// Each command line of a `console` block, with the output that is shown for it.
pub fn steps(block: &str) -> impl Iterator<Item = (&str, &str)> {
    let steps = block.strip_prefix("$ ").expect(block).split("\n$ ");
    steps.map(|step| step.split_once('\n').unwrap_or((step, "")))
}

/// In shown output, `...` stands for any text.
pub fn is_shown(run: &Run, shown: &str) -> bool {
    let printed = format!("{}{}", run.stdout, run.stderr);
    WildMatch::new(&shown.trim_end().replace("...", "*")).matches(printed.trim_end())
}

/// A `console` block runs on the manifest before it. The tutorial has a test of its own.
#[test]
fn shown_output_is_real() {
    let pages = pages().filter(|page| !page.path.ends_with(crate::tutorial::PAGE));
    for page in pages.filter(|page| page.blocks("console").next().is_some()) {
        let rig = Rig::new();
        for (language, text) in &page.blocks {
            if language == "toml" {
                declare(&rig, text);
            } else if language == "console" {
                for (line, shown) in steps(text) {
                    let run = rig.run(rig.hiveform_command(&[]).args(arguments(line).unwrap()));
                    assert!(is_shown(&run, shown), "{}\n{run}", page.path.display());
                }
            }
        }
    }
}

#[test]
fn every_command_line_is_accepted() {
    let rig = Rig::new();
    let commands = crate::generated::commands(&rig);
    // Prose also drops the program's name, as in `plan --fetch`.
    let mentioned = |span: &String| match span.split_once(' ') {
        Some((first, rest)) if commands.contains(&vec![first.into()]) && rest.contains("--") => {
            arguments(&format!("hiveform {span}"))
        }
        _ => arguments(span),
    };
    for page in pages() {
        // A block is run as it is, outside any project. A mention in prose may leave arguments out.
        let lines = page.blocks("sh").flat_map(|block| block.lines()).filter_map(arguments);
        // A span with a placeholder is a usage line, which is generated from the program itself.
        let spans = page.spans.iter().filter(|span| !span.contains(" <"));
        let mentions = spans.filter_map(mentioned).map(|words| {
            let words = words.iter().map(|word| match word.trim_matches(['[', ']']) {
                "ID" | "ID[,ID" => "1",
                word => word,
            });
            words.chain(["--help"]).map(String::from).collect()
        });
        for words in lines.chain(mentions) {
            let run = rig.run(rig.hiveform_command(&[]).args(&words).current_dir(&rig.home));
            let is_misuse = run.stderr.contains("try '--help'") || run.stdout.contains("\"usage\"");
            let lacks_value = words.ends_with(&["--help".into()])
                && run.to_string().contains("a value is required");
            assert!(!is_misuse || lacks_value, "{}: {words:?}\n{run}", page.path.display());
        }
    }
}

#[test]
fn links_resolve_and_the_readme_names_every_page() {
    let readme = pages().find(|page| page.path.ends_with("README.md")).unwrap();
    for page in pages() {
        let name = page.path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().to_str().unwrap();
        assert!(name == "README.md" || readme.links.iter().any(|link| link == name), "{name}");
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { &page.path } else { &page.path.with_file_name(file) };
            let has_anchor = || Page::read(target.clone()).anchors.iter().any(|it| it == anchor);
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{name}: {link}");
        }
    }
}
