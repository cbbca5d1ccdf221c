// The pieces that several views share.
import {h, svg} from './dom.js';
import {href} from './routes.js';
import {age, ago, dateAndTime, occurring, STATUSES} from './words.js';

/** @type {(text: Child, target: string) => Element} */
export function link(text, target) {
    return h('a', text, {href: target});
}

/** @type {(label: string, tone: Tone) => Element} */
export function badge(label, tone) {
    return h(`span.badge.${tone}`, label);
}

/** @param {Status} status */
export function statusBadge(status) {
    return badge(STATUSES[status].label, STATUSES[status].tone);
}

/** @param {number} time */
export function moment(time) {
    return h('time', ago(time), {title: dateAndTime(time)});
}

/** @param {Instance} instance */
export function heartbeat({lease}) {
    return lease.late ? badge(`Late, ${age(lease.ageMs)}`, 'warn') : age(lease.ageMs);
}

/** @param {{app: string, id: string}} instance */
export function instanceLink({app, id}) {
    return h('a.name', id, {href: href(['apps', app, id])});
}

/**
 * @param {Child} title
 * @param {{above?: Child, beside?: Child, tools?: Child}} parts
 */
export function heading(title, {above, beside, tools}) {
    return h('div.heading', [
        above && h('nav.crumbs', above, {'aria-label': 'Breadcrumb'}),
        h('div.title', [h('h1', title), beside]),
        tools && h('div.tools', tools),
    ]);
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {Child} [aside]
 */
export function card(title, body, aside) {
    const head = h('header', [h('h2', title), aside]);
    return h('section.card', [head, body], {'aria-label': title, 'data-key': title});
}

/** @type {(main: Child, side: Child) => Element} */
export function columns(main, side) {
    return h('div.columns', [h('div.stack', main), h('div.stack', side)]);
}

/** @param {Child} text */
export function blank(text) {
    return h('p.blank', text);
}

/** @type {(title: string, text: Child) => View} */
export function messageView(title, text) {
    return {title, content: h('div.message', [h('h1', title), h('p', text)])};
}

/**
 * Rows without a value are left out.
 * @param {[string, Child][]} rows
 */
export function facts(rows) {
    return h('dl.facts', rows.map(([name, value]) => value && h('div', [h('dt', name), h('dd', value)])));
}

/**
 * A column is its title, the class of its cells, and what they hold. On a phone each row becomes a block.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 * @param {([string, string, (item: T) => Child]|false)[]} columns
 */
export function table(items, keyOf, columns) {
    const shown = columns.flatMap(column => column ? [column] : []);
    const titles = shown.map(([title, kind]) => h(`th.${kind}`, h('span', title), {scope: 'col'}));
    const rows = items.map(item => {
        const cells = shown.map(([title, kind, cell]) => h(`td.${kind}`, cell(item), {'data-title': title}));
        return h('tr', cells, {'data-key': keyOf(item)});
    });
    return h('div.scroller', h('table', [h('thead', h('tr', titles)), h('tbody', rows)]));
}

/** @type {(route: Route, next: string|null) => Child} */
export function pager({path, query}, next) {
    const button = (/** @type {string} */ label, /** @type {string|null} */ after) =>
        h('a.button', label, {href: href(path, {...query, after}), 'data-key': label});
    const buttons = [query.after && button('First page', null), next && button('Next page', next)];
    return buttons.some(Boolean) && h('nav.pager', buttons, {'aria-label': 'Pages'});
}

const METER = {
    width: 160,
    height: 14,
    marks: 16,
    gap: 2,
    least: 3
};

/**
 * A mark for each instance, or a bar when they are many. One instance down among thousands still shows.
 * @param {{statuses: Counts, instances: number}} app
 */
export function meter({statuses, instances}) {
    const {width, height, marks, gap, least} = METER;
    const groups = occurring(statuses);
    const shared = width - groups.length * (least + gap);
    const pieces = instances <= marks
        ? groups.flatMap(({tone, count}) => Array(count).fill({tone, length: width / marks - gap}))
        : groups.map(({tone, count}) => ({tone, length: least + shared * count / instances}));
    let x = 0;
    const bars = pieces.map(({tone, length}) => {
        const bar = svg('rect', {class: tone, x, width: length, height, rx: 2});
        x += length + gap;
        return bar;
    });
    return svg('svg', {class: 'meter', width: Math.ceil(x), height, 'aria-hidden': 'true'}, bars);
}
