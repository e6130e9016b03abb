//! Which definitions a piece of code leads to, going by the names that it uses.

use std::{
    collections::{BinaryHeap, HashMap},
    path::Path,
};

use crate::{
    definitions::{self, Definition, Kind, identifiers},
    outline::{self, Role},
};

/// What is left of a lead after each name that it follows.
pub(super) const STEP: f32 = 0.7;
/// What is left of it from a type to a member that is named elsewhere, and to one that never is.
const TO_MEMBER: f32 = 0.3;
const TO_IMPLICIT_MEMBER: f32 = 0.6;
/// Names are not followed further once this little is left.
const FAINTEST: f32 = 0.004;
/// A name that is defined more often than this says nothing.
const MOST_NAMESAKES: usize = 40;

pub(super) struct File<'a> {
    pub(super) place: &'a Path,
    pub(super) lines: Vec<&'a str>,
    /// For each line, the position of the innermost node that it is in.
    pub(super) owners: Vec<Option<usize>>,
    /// For each line, whether it is a part of a docstring.
    pub(super) is_doc: Vec<bool>,
}

pub(super) struct Node<'a> {
    pub(super) file: usize,
    pub(super) definition: Definition<'a>,
    edges: Vec<Edge>,
}

/// A node, and how surely something leads to it.
pub(super) type Edge = (usize, f32);

pub(super) struct Graph<'a> {
    pub(super) files: Vec<File<'a>>,
    pub(super) nodes: Vec<Node<'a>>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Graph<'a> {
    pub(super) fn of(sources: &'a [(&'a Path, String)]) -> Self {
        let mut graph = Self { files: Vec::new(), nodes: Vec::new(), by_name: HashMap::new() };
        for (place, text) in sources {
            graph.add(place, text);
        }
        for at in 0..graph.nodes.len() {
            let (file, lines) = (graph.nodes[at].file, graph.own_lines(at));
            let edges = lines.into_iter().flat_map(|line| graph.named_in(file, line));
            let mut edges: Vec<_> = edges.map(|(node, share)| (node, share * STEP)).collect();
            edges.sort_by(|one, other| one.0.cmp(&other.0).then(other.1.total_cmp(&one.1)));
            edges.dedup_by_key(|(node, _)| *node);
            graph.nodes[at].edges = edges;
        }
        // A constructor, an operator or a callback runs without being named.
        let mut is_named = vec![false; graph.nodes.len()];
        for (node, _) in graph.nodes.iter().flat_map(|node| &node.edges) {
            is_named[*node] = true;
        }
        for (at, is_named) in is_named.into_iter().enumerate() {
            let Definition { parent: Some(parent), is_test: false, name, .. } =
                graph.nodes[at].definition
            else {
                continue;
            };
            let is_implicit = !is_named || name.starts_with("__");
            graph.nodes[parent]
                .edges
                .push((at, if is_implicit { TO_IMPLICIT_MEMBER } else { TO_MEMBER }));
        }
        graph
    }

    fn add(&mut self, place: &'a Path, text: &'a str) {
        let (lines, first): (Vec<_>, _) = (text.lines().collect(), self.nodes.len());
        let mut owners = vec![None; lines.len()];
        for mut definition in definitions::of(place, &lines) {
            definition.parent = definition.parent.map(|parent| first + parent);
            owners[definition.lines.clone()].fill(Some(self.nodes.len()));
            self.by_name.entry(definition.name).or_default().push(self.nodes.len());
            self.nodes.push(Node { file: self.files.len(), definition, edges: Vec::new() });
        }
        self.files.push(File { place, is_doc: outline::in_docstrings(&lines), lines, owners });
    }

    /// A node's lines, without those of the nodes inside it, blank ones and its docstring.
    pub(super) fn own_lines(&self, node: usize) -> Vec<usize> {
        let file = &self.files[self.nodes[node].file];
        let is_own = |at: &usize| {
            file.owners[*at] == Some(node)
                && !file.is_doc[*at]
                && !file.lines[*at].trim().is_empty()
        };
        self.nodes[node].definition.lines.clone().filter(is_own).collect()
    }

    /// The nodes that a line may mean. Those with one name share its weight.
    pub(super) fn named_in(&self, file: usize, at: usize) -> Vec<Edge> {
        let (line, user) = (self.files[file].lines[at], self.files[file].owners[at]);
        if outline::is_comment(line) || outline::role(line) == Role::Import {
            return Vec::new();
        }
        let opened = user.filter(|user| self.nodes[*user].definition.lines.start == at);
        let (mut edges, mut qualifier) = (Vec::new(), "");
        for name in identifiers(line).take(100) {
            let qualifier = std::mem::replace(&mut qualifier, name);
            let Some(namesakes) = self.by_name.get(name) else { continue };
            let is_own_name = opened.is_some_and(|user| {
                let Definition { name: own, kind, .. } = self.nodes[user].definition;
                own == name && kind != Kind::Type
            });
            if is_own_name || namesakes.len() > MOST_NAMESAKES {
                continue;
            }
            let fits = |node: &usize| (*node, self.fit(*node, file, user, qualifier));
            let fits: Vec<_> = namesakes.iter().map(fits).filter(|(_, fit)| *fit > 0.0).collect();
            let best = fits.iter().map(|(_, fit)| *fit).fold(0.0, f32::max);
            let rivals =
                fits.iter().filter(|(node, _)| self.nodes[*node].definition.kind != Kind::Type);
            let total = rivals.map(|(_, fit)| fit).sum::<f32>().max(best);
            edges.extend(fits.into_iter().map(|(node, fit)| (node, (fit / total).sqrt())));
        }
        edges
    }

    /// How well a definition fits a use of its name, such as `utils.merge` or `self.merge`.
    fn fit(&self, node: usize, file: usize, user: Option<usize>, qualifier: &str) -> f32 {
        let Node { file: home, definition, .. } = &self.nodes[node];
        let user = user.map(|user| &self.nodes[user].definition);
        if definition.is_test && user.is_some_and(|user| !user.is_test) {
            return 0.0;
        }
        let owner = definition.parent.map(|parent| self.nodes[parent].definition.name);
        let is_sibling =
            owner.is_some() && user.is_some_and(|user| user.parent == definition.parent);
        let is_module = self.files[*home].place.file_stem().is_some_and(|stem| stem == qualifier);
        if owner == Some(qualifier) || is_module || is_sibling {
            30.0
        } else if *home == file {
            6.0
        } else {
            1.0
        }
    }

    /// How surely each node is reached from these, by its best path.
    pub(super) fn reach(&self, starts: impl IntoIterator<Item = Edge>) -> HashMap<usize, f32> {
        // The bits of positive numbers are in the numbers' order.
        let queued = |(node, share): Edge| (share.to_bits(), node);
        let mut queue: BinaryHeap<_> = starts.into_iter().map(queued).collect();
        let mut reached = HashMap::new();
        while let Some((bits, node)) = queue.pop() {
            let share = f32::from_bits(bits);
            if share < FAINTEST || reached.contains_key(&node) {
                continue;
            }
            reached.insert(node, share);
            let onwards =
                self.nodes[node].edges.iter().filter(|(next, _)| !reached.contains_key(next));
            queue.extend(onwards.map(|(next, step)| queued((*next, share * step))));
        }
        reached
    }
}
