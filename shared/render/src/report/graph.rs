//! The order among a run's targets, as SVG.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};

use super::layout::{Curve, Layout, NODE_HEIGHT, NODE_WIDTH, Point};
use super::story::Story;
use super::{anchor, target};
use crate::text::{counted, line};

/// More could not be followed by eye.
const MAX_NODES: usize = 150;
/// What fits a node in its monospaced font.
const LABEL_CHARACTERS: usize = 25;
const ARROW_LENGTH: usize = 8;

pub fn section(stories: &[Story]) -> Markup {
    let places: HashMap<_, _> =
        stories.iter().enumerate().map(|(place, story)| (story.target(), place)).collect();
    let edges = stories.iter().enumerate().flat_map(|(to, story)| {
        story.last().upstreams.iter().filter_map(|upstream| places.get(upstream)).map(move |from| (*from, to))
    });
    let mut edges: Vec<_> = edges.collect();
    // Stories are in order of urgency, so these are the edges to keep.
    edges.sort_by_key(|(from, to)| *from.min(to));
    let mut upstreams = BTreeMap::<usize, Vec<usize>>::new();
    for (from, to) in &edges {
        let new = [from, to].into_iter().filter(|node| !upstreams.contains_key(node)).count();
        if upstreams.len() + new <= MAX_NODES {
            upstreams.entry(*from).or_default();
            upstreams.entry(*to).or_default().push(*from);
        }
    }
    let layout = Layout::new(&upstreams);
    let undrawn = edges.len() - layout.curves.iter().filter(|curve| curve.arrives).count();
    let others = stories.iter().enumerate().filter(|(place, _)| !layout.nodes.contains_key(place));
    html! {
        section #graph {
            h2 { "Order" }
            @if !layout.nodes.is_empty() { div.panel tabindex="0" { (drawing(&layout, stories)) } }
            @if layout.nodes.len() < stories.len() {
                @if undrawn > 0 {
                    p.note {
                        "The graph leaves out " (counted(undrawn, "edge")) " and these targets. "
                        "Each target's section names what it comes after."
                    }
                } @else {
                    p.muted { "With no edge to another target of this run:" }
                }
                div.badges.loose {
                    @for (_, story) in others {
                        span.badge.(story.state().word()) title=(story.state().word()) {
                            (target::symbol(story.state())) (target::link(story.target()))
                        }
                    }
                }
            }
        }
    }
}

fn drawing(layout: &Layout, stories: &[Story]) -> Markup {
    html! {
        svg width=(layout.width) height=(layout.height)
            aria-label="Each target comes after those that point to it" {
            marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerUnits="userSpaceOnUse"
                markerWidth=(ARROW_LENGTH) markerHeight=(ARROW_LENGTH) {
                path d="M0 0L8 4L0 8z" {}
            }
            // Grouped, so that pointing at a node picks out the edges that leave it.
            @for (place, corner) in &layout.nodes {
                @let leaving = layout.curves.iter().filter(|curve| curve.source == *place);
                g {
                    @for curve in leaving { (edge(curve)) }
                    (node(&stories[*place], *corner))
                }
            }
        }
    }
}

fn edge(Curve { from, to, arrives, .. }: &Curve) -> Markup {
    let (start, middle, straight) = (from.x, from.x.midpoint(to.x), to.x - ARROW_LENGTH);
    let end = if *arrives { to.x } else { to.x + NODE_WIDTH };
    let path = format!("M{start} {0}C{middle} {0} {middle} {1} {straight} {1}H{end}", from.y, to.y);
    html! { path.edge d=(path) marker-end=[arrives.then_some("url(#arrow)")] {} }
}

fn node(story: &Story, Point { x, y }: Point) -> Markup {
    let (state, name) = (story.state(), line(story.target().as_str()));
    html! {
        a.node.(state.word()) href={ "#" (anchor(story.target())) } {
            title { (name) }
            rect x=(x) y=(y) width=(NODE_WIDTH) height=(NODE_HEIGHT) rx="6" {}
            text.name x=(x + 10) y=(y + 19) { (label(&name)) }
            text x=(x + 10) y=(y + 36) {
                (state.symbol()) " " (state.word())
                @if story.destroys() { tspan.destroy { " · destroys" } }
            }
        }
    }
}

/// Names differ most at their ends.
fn label(name: &str) -> String {
    match name.char_indices().nth_back(LABEL_CHARACTERS - 2) {
        Some((start, _)) if name.chars().count() > LABEL_CHARACTERS => format!("…{}", &name[start..]),
        _ => name.to_owned(),
    }
}
