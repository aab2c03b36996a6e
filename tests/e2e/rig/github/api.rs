//! The part of GitHub's GraphQL and REST APIs that `gh pr` and hiveform use. Every type and field
//! is from the public schema, `schema.docs.graphql`.

use serde_json::{Value, json};

use super::graphql::{self, connection};
use super::{GitHub, HOST, LOGIN, Method, Pull, Remark, State};
use crate::rig::Reply;

/// What `gh` asks for, and what nothing here ever has.
const EMPTY_LISTS: [&str; 5] =
    ["assignees", "labels", "projectItems", "assignedActors", "closingIssuesReferences"];

impl GitHub {
    /// The answer, and the address of its next page.
    pub(super) fn answer(&mut self, url: &str, request: &Value) -> (Reply, Option<String>) {
        self.requests += 1;
        if let Some((_, deed)) = self.meanwhile.take_if(|(at, _)| *at <= self.requests) {
            deed(self);
        }
        self.catch_up();
        let query = request["query"].as_str().unwrap_or(url);
        if let Some((_, status, message)) = self.failure.filter(|(words, ..)| query.contains(words))
        {
            let body = if status == 200 {
                json!({"errors": [{"message": message}]})
            } else {
                json!({"message": message})
            };
            return (Reply { status, ..body.into() }, None);
        }
        match url.split_once("/repos/") {
            Some((_, path)) => self.rest(path, request),
            None => (graphql::answer(request, &mut |a, b, c| self.resolve(a, b, c)).into(), None),
        }
    }

    fn rest(&mut self, path: &str, request: &Value) -> (Reply, Option<String>) {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let parameter = |name: &str| {
            query.split('&').find_map(|it| it.strip_prefix(name)?.parse::<usize>().ok())
        };
        match Vec::from_iter(path.split('/'))[..] {
            // They come oldest first, 30 to a page or at most 100, and `line` is null once the line has
            // changed. [docs: rest/pulls/comments, rest/using-the-rest-api/using-pagination]
            [_, _, "pulls", number, "comments"] => {
                let all = &self.pull(number.parse().unwrap()).line_comments;
                let size = parameter("per_page=").unwrap_or(30).min(100);
                let page = parameter("page=").unwrap_or(1);
                let comments = all.iter().skip((page - 1) * size).take(size).map(|it| {
                    let bot = if it.remark.author.ends_with("bot") { "[bot]" } else { "" };
                    json!({
                        "id": it.remark.id, "user": {"login": format!("{}{bot}", it.remark.author)},
                        "author_association": association(it.remark.author), "body": it.remark.body,
                        "created_at": time(it.remark.id), "path": it.path,
                        "line": (!it.is_outdated).then_some(it.line), "original_line": it.line,
                    })
                });
                let next =
                    format!("http://api.{HOST}/repos/{path}?per_page={size}&page={}", page + 1);
                (Value::from_iter(comments).into(), (page * size < all.len()).then_some(next))
            }
            // [docs: rest/pulls/pulls, "Update a pull request"]
            [_, _, "pulls", number] if request.is_object() => {
                self.edit(number.parse().unwrap(), request);
                (json!({}).into(), None)
            }
            _ => (Reply { status: 404, ..json!({"message": "Not Found"}).into() }, None),
        }
    }

    fn resolve(
        &mut self,
        object: &Value,
        field: &str,
        arguments: &Value,
    ) -> Result<Option<Value>, String> {
        let number =
            |id: &Value| id.as_str().unwrap().strip_prefix("PR_").unwrap().parse().unwrap();
        Ok(Some(match (object["__typename"].as_str().unwrap_or_default(), field) {
            ("Root", "repository") => {
                let name = format!("{}/{}", text(&arguments["owner"]), text(&arguments["name"]));
                self.repository(&name)?
            }
            ("Root", "node") => self.as_object(number(&arguments["id"])),
            ("Root", "viewer") => user(LOGIN),
            // `gh` asks this before it uses the merge queue. [gh: internal/featuredetection]
            ("Root", "__type") => json!({"fields": [{"name": "isInMergeQueue"}]}),
            // `gh issue list` searches when it is given a label. [gh: pkg/cmd/issue/list]
            ("Root", "search") => connection(self.issues.iter().cloned()),
            ("Root", "createPullRequest") => {
                let number = self.create(&arguments["input"])?;
                json!({"pullRequest": self.as_object(number)})
            }
            ("Root", mutation) => {
                let input = &arguments["input"];
                let number = number(input.get("pullRequestId").unwrap_or(&input["id"]));
                self.mutate(mutation, number, input)?;
                json!({"clientMutationId": null, "pullRequest": self.as_object(number)})
            }
            ("Repository", "pullRequest") => {
                self.as_object(arguments["number"].as_u64().unwrap() as usize)
            }
            // `headRefName` matches the branches of forks too. [gh: pkg/cmd/pr/shared/finder.go]
            ("Repository", "pullRequests") => {
                let fits = |key: &str, value: &str| match &arguments[key] {
                    Value::Array(all) => all.iter().any(|it| it == value),
                    wanted => wanted.is_null() || wanted == value,
                };
                let chosen = self.pulls.iter().rev().filter(|it| {
                    object["id"] == it.repository
                        && fits("headRefName", &it.branch)
                        && fits("baseRefName", &it.base)
                        && fits("states", it.state.name())
                });
                connection(chosen.map(|it| self.as_object(it.number)))
            }
            ("PullRequest", "mergeable" | "mergeStateStatus") => {
                let status = self.status(number(&object["id"]));
                match (field, status) {
                    ("mergeStateStatus", _) | (_, "UNKNOWN") => status.into(),
                    (_, "DIRTY") => "CONFLICTING".into(),
                    _ => "MERGEABLE".into(),
                }
            }
            ("PullRequest", "reviews") => {
                let steps = self.landing_steps();
                let pull = self.pull(number(&object["id"]));
                if pull.state == State::Open {
                    pull.last_read = Some((steps, pull.is_held()));
                }
                return Ok(None);
            }
            // [github.blog/changelog/2024-05-23-sunset-notice-projects-classic; gh: issue 11983]
            ("PullRequest", "projectCards") => {
                return Err("Projects (classic) is being deprecated in favor of the new Projects experience".into());
            }
            ("PullRequest", field) if EMPTY_LISTS.contains(&field) => connection([]),
            _ => return Ok(None),
        }))
    }

    fn mutate(&mut self, mutation: &str, number: usize, input: &Value) -> Result<(), String> {
        let steps = self.landing_steps();
        self.mutations.push(format!("{mutation} {number}"));
        let pull = self.pull(number).clone();
        // [schema: MergePullRequestInput.expectedHeadOid]
        if input["expectedHeadOid"].as_str().is_some_and(|it| it != pull.head) {
            return Err("Head branch was modified. Review and try the merge again.".into());
        }
        let message =
            format!("{}\n\n{}", text(&input["commitHeadline"]), text(&input["commitBody"]));
        match mutation {
            "mergePullRequest" => {
                let method = match text(&input["mergeMethod"]) {
                    "SQUASH" => Method::Squash,
                    "REBASE" => Method::Rebase,
                    _ => Method::Merge,
                };
                if !self.rules.methods.contains(&method)
                    || self.rules.forbidden_by_ruleset == Some(method)
                {
                    return Err(format!("{method:?} merges are not allowed on this repository."));
                }
                if self.rules.has_queue || !self.is_mergeable(number) {
                    return Err("Pull Request is not mergeable".into());
                }
                self.pull(number).merged_by_request = Some(steps);
                self.merge(number, method, &message);
            }
            // On a branch with a merge queue, this is how `gh pr merge` joins it. [gh: pkg/cmd/pr/merge]
            "enablePullRequestAutoMerge" => self.pull(number).armed = Some((LOGIN, message)),
            "disablePullRequestAutoMerge" => {
                self.pull(number)
                    .armed
                    .take()
                    .ok_or("Can't disable auto-merge for this pull request.")?;
            }
            "dequeuePullRequest" => self.pull(number).is_queued = false,
            "closePullRequest" => {
                self.pull(number).was_closed_twice = pull.state != State::Open;
                self.close(number, LOGIN);
            }
            "reopenPullRequest" => self.reopen(number)?,
            "updatePullRequest" => self.edit(number, input),
            other => return Err(format!("Field '{other}' doesn't exist on type 'Mutation'")),
        }
        self.catch_up();
        Ok(())
    }

    /// [docs: rest/pulls/pulls, "Create a pull request"; the words are those of its 422 answers]
    fn create(&mut self, input: &Value) -> Result<usize, String> {
        let branch = text(&input["headRefName"]);
        let base = text(&input["baseRefName"]);
        let head = self.tip(branch).filter(|_| input["repositoryId"] == super::REPOSITORY);
        let head = head.ok_or("Head sha can't be blank, Head ref must be a branch")?;
        if self.is_ancestor(&head, base) {
            return Err(format!("No commits between {base} and {branch}"));
        }
        if self.latest(branch).is_some_and(|it| it.state == State::Open) {
            return Err(format!("A pull request already exists for acme:{branch}."));
        }
        if text(&input["body"]).chars().count() > 65_536
            || text(&input["title"]).chars().count() > 256
        {
            return Err("Body or title is too long".into());
        }
        let number = self.open(branch, LOGIN);
        self.mutations.push(format!("createPullRequest {number}"));
        self.pull(number).is_draft = input["draft"] == true;
        self.pull(number).base = base.into();
        self.edit(number, input);
        Ok(number)
    }

    /// How many pull requests have been opened or merged by a request.
    fn landing_steps(&self) -> usize {
        let merged = self.pulls.iter().filter(|it| it.merged_by_request.is_some());
        merged.count() + self.mutations.iter().filter(|it| it.starts_with("create")).count()
    }

    fn edit(&mut self, number: usize, input: &Value) {
        let pull = self.pull(number);
        for (key, field) in [("title", &mut pull.title), ("body", &mut pull.body)] {
            if let Some(text) = input[key].as_str() {
                *field = text.into();
            }
        }
    }

    fn repository(&self, name: &str) -> Result<Value, String> {
        if ![super::REPOSITORY, super::UPSTREAM].contains(&name) {
            return Err(format!("Could not resolve to a Repository with the name '{name}'."));
        }
        let (owner, short_name) = name.split_once('/').unwrap();
        let allows = |method| self.rules.methods.contains(&method);
        Ok(json!({
            "__typename": "Repository", "id": name, "databaseId": 1, "name": short_name, "owner": user(owner),
            "sshUrl": "", "description": "", "hasIssuesEnabled": true, "hasWikiEnabled": false, "parent": null,
            "defaultBranchRef": {"name": "main"},
            "viewerPermission": if self.rules.is_read_only { "READ" } else { "WRITE" },
            "squashMergeAllowed": allows(Method::Squash), "mergeCommitAllowed": allows(Method::Merge),
            "rebaseMergeAllowed": allows(Method::Rebase),
        }))
    }

    fn as_object(&self, number: usize) -> Value {
        let pull = &self.pulls[number - 1];
        let contexts = self.checks_of(&pull.head);
        let rollup = (!contexts.is_empty()).then(|| json!({"contexts": connection(contexts)}));
        let threads = pull.line_comments.iter().map(|it| {
            json!({"isResolved": it.is_resolved, "comments": connection([json!({"databaseId": it.remark.id})])})
        });
        let requests = pull.reviewers.iter().map(|it| json!({"requestedReviewer": user(it)}));
        let owner = if pull.is_from_fork {
            pull.author
        } else {
            pull.repository.split('/').next().unwrap()
        };
        json!({
            "__typename": "PullRequest", "id": format!("PR_{number}"), "number": number, "url": pull.url(),
            "state": pull.state.name(), "title": pull.title, "body": pull.body, "author": user(pull.author),
            "isDraft": pull.is_draft, "isCrossRepository": pull.is_from_fork, "milestone": null,
            "headRefName": pull.branch, "headRefOid": pull.head, "baseRefName": pull.base,
            "headRepositoryOwner": user(owner),
            "mergeCommit": pull.merged_as().map(|it| json!({"oid": it})),
            "reviewDecision": self.review_decision(pull), "reviewRequests": connection(requests),
            "reviews": connection(pull.reviews.iter().map(|it| remark(pull, it))),
            "comments": connection(pull.comments.iter().map(|it| remark(pull, it))),
            "reviewThreads": connection(threads),
            "commits": connection([json!({"commit": {"oid": pull.head, "statusCheckRollup": rollup}})]),
            "isInMergeQueue": pull.is_queued, "isMergeQueueEnabled": self.rules.has_queue,
            "autoMergeRequest": pull.armed.as_ref().map(|(by, _)| json!({"enabledBy": user(by)})),
        })
    }
}

fn remark(pull: &Pull, remark: &Remark) -> Value {
    json!({
        "id": format!("R_{}", remark.id), "author": user(remark.author),
        "authorAssociation": association(remark.author), "body": remark.body, "state": remark.state,
        "createdAt": time(remark.id), "submittedAt": time(remark.id), "commit": {"oid": pull.head},
        "includesCreatedEdit": false, "isMinimized": false, "minimizedReason": null,
        "reactionGroups": [], "url": pull.url(), "viewerDidAuthor": false,
    })
}

/// A bot is no member, and only the REST API puts `[bot]` after its name.
/// [schema: CommentAuthorAssociation]
pub(super) fn association(login: &str) -> &'static str {
    if login.ends_with("bot") || login == "stranger" { "NONE" } else { "MEMBER" }
}

fn user(login: &str) -> Value {
    json!({"__typename": "User", "id": format!("U_{login}"), "login": login, "name": login})
}

pub(super) fn time(tick: usize) -> String {
    jiff::Timestamp::from_second(1_767_225_600 + tick as i64).unwrap().to_string()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
