// The pieces that several views share.
import {h, svg} from './dom.js';
import {filtersOf, href, refined} from './routes.js';
import {age, ago, dateAndTime, number, occurring, STATUSES} from './words.js';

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
    if (lease.restored)
        return h('span.hint', 'not since the restore', {title: 'Its lease began anew from a saved or copied registry'});
    return lease.late ? badge(`Late, ${age(lease.ageMs)}`, 'warn') : age(lease.ageMs);
}

/** @param {{app: string, id: string}} instance */
export function instanceLink({app, id}) {
    return h('a.name', id, {href: href(['apps', app, id])});
}

/** @param {string} app */
export function appLink(app) {
    return link(app, href(['apps', app]));
}

/** @param {string} name */
export function ruleLink(name) {
    return h('a.name', name, {href: href(['rules', name])});
}

/** @type {(tally: Tally) => Child} */
export function share({statuses, instances}) {
    return [number(statuses.UP || 0), h('small', ` of\u00a0${number(instances)}`)];
}

/** @type {(tone: Tone, text: Child) => Element} */
export function notice(tone, text) {
    return h(`p.banner.${tone}`, h('span', text));
}

/** @type {(label: string, control: Element) => Element} */
export function field(label, control) {
    return h('label.field', [h('span', label), control]);
}

/** @type {(name: string, value: string|undefined, more?: Attributes) => Element} */
export function textBox(name, value, more = {}) {
    return h('input', [], {name, value, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...more});
}

/**
 * An option is its value and its label.
 * @type {(name: string, chosen: string|undefined, options: [string, string][], more?: Attributes) => Element}
 */
export function choice(name, chosen, options, more = {}) {
    const known = !chosen || options.some(([value]) => value === chosen);
    const all = known ? options : [...options, [chosen, chosen]];
    return h('select', all.map(([value,
        label]) => h('option', label, {value, 'selected': value === (chosen || ''), 'data-key': value})),
        {name, ...more});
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

/** @type {(route: Route, choices: {label: string, count?: number, query: Query}[]) => Element} */
export function tabs(route, choices) {
    /** @type {(query: Query) => boolean} */
    const isCurrent = query => Object.entries(query).every(
        ([name, value]) => (value || '').toUpperCase() === (route.query[name] || '').toUpperCase());
    const links = choices.map(
        ({label, count, query}) => h('a', [label, count !== undefined && h('small', ` ${number(count)}`)],
            {'href': refined(route, query), 'aria-current': isCurrent(query) && 'true', 'data-key': label}));
    return h('nav.filter', links, {'aria-label': 'Filter'});
}

/**
 * Each filter that the view does not show otherwise, as a link that lifts it.
 * @type {(route: Route, shownOtherwise?: string[]) => Child}
 */
export function chips(route, shownOtherwise = []) {
    const links =
        Object.entries(filtersOf(route)).filter(([name]) => !shownOtherwise.includes(name)).map(([name, value]) => {
            const text = name === 'q' ? value : `${name.replace('metadata.', '')}=${value}`;
            return h('a.chip', text, {'href': refined(route, {[name]: null}), 'aria-label': `Lift the filter ${text}`});
        });
    return links.length > 0 && h('div.chips', [h('span.hint', 'Only'), links]);
}

// The API pages forwards only, so the URL has the starts of so many earlier pages.
const TRAIL_MAX = 20;
const FIRST_PAGE = '0';

/** @type {(route: Route, next: string|null) => Child} */
export function pager(route, next) {
    const {after} = route.query, trail = route.query.trail?.split(',') || [];
    /** @type {(label: string, starts: string[]) => Element} */
    function button(label, starts) {
        const start = starts.at(-1), earlier = starts.slice(-1 - TRAIL_MAX, -1).join(',');
        const target = refined(route, {after: start === FIRST_PAGE ? null : start, trail: earlier});
        return h('a.button', label, {'href': target, 'data-key': label});
    }
    const buttons = [
        after && trail.at(-1) !== FIRST_PAGE && button('First page', []),
        trail.length > 0 && button('Previous page', trail),
        next && button('Next page', [...trail, after || FIRST_PAGE, next]),
    ];
    return buttons.some(Boolean) && h('nav.pager', buttons, {'aria-label': 'Pages'});
}

const METER = {
    height: 14,
    mark: 10,
    gap: 2,
    least: 3
};

/**
 * A mark for each instance, or a bar when they are many. One instance down among thousands still shows.
 * @param {Tally} tally
 */
export function meter({statuses, instances}, width = 160) {
    const {height, mark, gap, least} = METER;
    const groups = occurring(statuses);
    const shared = width - groups.length * (least + gap);
    const pieces = instances * mark <= width
        ? groups.flatMap(({tone, count}) => Array(count).fill({tone, length: mark - gap}))
        : groups.map(({tone, count}) => ({tone, length: least + shared * count / instances}));
    let x = 0;
    const bars = pieces.map(({tone, length}) => {
        const bar = svg('rect', {class: tone, x, width: length, height, rx: 2});
        x += length + gap;
        return bar;
    });
    return svg('svg', {class: 'meter', width: Math.ceil(x), height, 'aria-hidden': 'true'}, bars);
}
