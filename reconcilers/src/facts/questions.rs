//! Questions of one kind, and their answers.
//!
//! The planner asks; a question with no answer yet reads as unknown and is noted. The observer
//! answers the noted questions and plans again, until none is left. So what is needed follows from
//! the decisions themselves and is written nowhere else.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::{Fact, Unknown};

/// The answers to one kind of question, and the questions that are still open.
#[derive(Clone)]
pub struct Questions<Q, A> {
    answers: BTreeMap<Q, Fact<A>>,
    open: RefCell<BTreeSet<Q>>,
    assumed: Option<A>,
}

impl<Q, A> Default for Questions<Q, A> {
    fn default() -> Self {
        Self { answers: BTreeMap::new(), open: RefCell::default(), assumed: None }
    }
}

impl<Q: Ord, A> Questions<Q, A> {
    /// Gives every question this answer, so that none is looked up. Nothing may act on the result.
    pub fn assuming(answer: A) -> Self {
        Self { assumed: Some(answer), ..Self::default() }
    }

    pub(crate) fn ask(&self, question: Q) -> Fact<&A> {
        match (self.answers.get(&question), &self.assumed) {
            (Some(answer), _) => answer.as_ref().map_err(Unknown::clone),
            (None, Some(assumed)) => Ok(assumed),
            (None, None) => {
                self.open.borrow_mut().insert(question);
                Err(Unknown("it was not looked up".into()))
            }
        }
    }

    /// Whether the planner has asked a question that has no answer yet.
    pub fn has_open(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    /// Whether any question has been answered.
    pub fn was_asked(&self) -> bool {
        !self.answers.is_empty()
    }

    /// Answers the open questions. `look_up` must give one answer for each, in their order.
    pub fn answer(&mut self, look_up: impl FnOnce(&[Q]) -> Vec<Fact<A>>) {
        let questions: Vec<_> = self.open.take().into_iter().collect();
        if questions.is_empty() {
            return;
        }
        let answers = look_up(&questions);
        assert_eq!(questions.len(), answers.len());
        self.answers.extend(questions.into_iter().zip(answers));
    }
}
