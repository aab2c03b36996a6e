//! Just enough of GraphQL to answer what `gh` sends. Like a real server, it gives only the fields
//! that are asked for, and refuses those that do not exist.

use graphql_parser::query::{self, Definition, OperationDefinition, Selection, TypeCondition};
use serde_json::{Map, Value, json};

type Selections<'a> = query::SelectionSet<'a, &'a str>;

/// Gives a field that takes arguments, or None for one that the object holds as it is.
pub type Resolver<'a> = dyn FnMut(&Value, &str, &Value) -> Result<Option<Value>, String> + 'a;

struct Execution<'a, 'q> {
    definitions: &'a [Definition<'q, &'q str>],
    variables: &'a Value,
    resolver: &'a mut Resolver<'a>,
}

/// An error has the status 200 too. [docs: graphql/overview/rate-limits-and-query-limits]
pub fn answer<'a>(request: &'a Value, resolver: &'a mut Resolver<'a>) -> Value {
    let text = request["query"].as_str().unwrap();
    let document = query::parse_query::<&str>(text).unwrap();
    let root = document.definitions.iter().find_map(|definition| match definition {
        Definition::Operation(OperationDefinition::Query(it)) => Some(&it.selection_set),
        Definition::Operation(OperationDefinition::Mutation(it)) => Some(&it.selection_set),
        Definition::Operation(OperationDefinition::SelectionSet(it)) => Some(it),
        _ => None,
    });
    let definitions = &document.definitions;
    let mut execution = Execution {
        definitions,
        variables: &request["variables"],
        resolver: &mut |a, b, c| resolver(a, b, c),
    };
    match execution.select(&json!({"__typename": "Root"}), root.unwrap()) {
        Ok(data) => json!({"data": data}),
        Err(message) => json!({"errors": [{"message": message}]}),
    }
}

impl<'q> Execution<'_, 'q> {
    fn select(&mut self, value: &Value, selections: &Selections<'q>) -> Result<Value, String> {
        match value {
            Value::Array(all) => all.iter().map(|it| self.select(it, selections)).collect(),
            Value::Object(_) => {
                let mut chosen = Map::new();
                self.collect(value, selections, &mut chosen)?;
                Ok(chosen.into())
            }
            scalar => Ok(scalar.clone()),
        }
    }

    fn collect(
        &mut self,
        object: &Value,
        selections: &Selections<'q>,
        chosen: &mut Map<String, Value>,
    ) -> Result<(), String> {
        for selection in &selections.items {
            match selection {
                Selection::Field(field) => {
                    let arguments =
                        field.arguments.iter().map(|(name, it)| (*name, self.value(it)));
                    let arguments = Value::from_iter(arguments);
                    let resolved = (self.resolver)(object, field.name, &arguments)?;
                    let mut value =
                        resolved.or(object.get(field.name).cloned()).ok_or_else(|| {
                            format!(
                                "Field '{}' doesn't exist on type {}",
                                field.name, object["__typename"]
                            )
                        })?;
                    if let Some(all) = value.get("all").and_then(Value::as_array) {
                        value = page(all, &arguments)?;
                    }
                    let value = self.select(&value, &field.selection_set)?;
                    chosen.insert(field.alias.unwrap_or(field.name).into(), value);
                }
                Selection::InlineFragment(fragment) => {
                    let applies = |TypeCondition::On(name): &TypeCondition<'q, &'q str>| {
                        object["__typename"] == *name
                    };
                    if fragment.type_condition.as_ref().is_none_or(applies) {
                        self.collect(object, &fragment.selection_set, chosen)?;
                    }
                }
                Selection::FragmentSpread(spread) => {
                    for definition in self.definitions {
                        if let Definition::Fragment(it) = definition
                            && it.name == spread.fragment_name
                        {
                            self.collect(object, &it.selection_set, chosen)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn value(&self, written: &query::Value<'q, &'q str>) -> Value {
        match written {
            query::Value::Variable(name) => self.variables[name].clone(),
            query::Value::Int(number) => json!(number.as_i64()),
            query::Value::Float(number) => json!(number),
            query::Value::String(text) => json!(text),
            query::Value::Enum(name) => json!(name),
            query::Value::Boolean(it) => json!(it),
            query::Value::Null => Value::Null,
            query::Value::List(all) => all.iter().map(|it| self.value(it)).collect(),
            query::Value::Object(all) => {
                all.iter().map(|(key, it)| (*key, self.value(it))).collect()
            }
        }
    }
}

/// A list that is read in pages.
pub fn connection(all: impl IntoIterator<Item = Value>) -> Value {
    json!({"all": Value::from_iter(all)})
}

/// A page has at most 100 items. [docs: graphql/guides/using-pagination-in-the-graphql-api]
fn page(all: &[Value], arguments: &Value) -> Result<Value, String> {
    let size = arguments["first"].as_u64().or(arguments["last"].as_u64()).unwrap_or(0) as usize;
    if size > 100 {
        return Err(format!(
            "Requesting {size} records on the connection exceeds the limit of 100"
        ));
    }
    let after = arguments["after"].as_str().map_or(0, |it| it.parse().unwrap());
    let start = if arguments["last"].is_null() { after } else { all.len().saturating_sub(size) };
    let end = all.len().min(start + size);
    Ok(json!({
        "nodes": all[start..end], "totalCount": all.len(), "issueCount": all.len(),
        "pageInfo": {"hasNextPage": end < all.len(), "endCursor": end.to_string()},
    }))
}
