// Who reads the registry, and so may call its instances.
import {h} from './dom.js';
import {badge, blank, card, chips, heading, link, moment, notice, pager, table} from './parts.js';
import {href} from './routes.js';
import {getRecent} from './summary.js';
import {duration, listed, number} from './words.js';

const PROTOCOLS = {
    eureka: 'Eureka',
    dns: 'DNS',
    consul: 'Consul',
    envoy: 'Envoy'
};
const NAMED = 8;

/** @param {Caller} caller */
function nameOf({name, address}) {
    return name || address;
}

/** @param {Caller} caller */
function identity(caller) {
    const details = [caller.name && caller.address, caller.user && `as ${caller.user}`, caller.agent];
    return [h('span.name', nameOf(caller)), h('div.hint', details.filter(Boolean).join(' · '))];
}

/** @param {Caller[]} callers */
export function callerTable(callers) {
    return table(callers, caller => caller.id, [
        ['Caller', 'lead', identity],
        ['Protocol', 'brief', ({protocol = 'eureka'}) => PROTOCOLS[protocol] || protocol],
        ['Sees', 'text', caller => caller.only || 'everything'],
        ['Fetches', 'figure', caller => caller.live ? badge('Live', 'good') : `every ${duration(caller.intervalMs)}`],
        ['Last fetch', 'figure', caller => moment(caller.lastFetch)],
        ['Changes behind', 'figure', caller => number(caller.behind)],
    ]);
}

/** @param {CallerPage} page */
function incomplete({unreachable}) {
    return unreachable.length > 0 &&
        h('div.body', notice('warn', `No answer from ${listed(unreachable)}, so callers may be missing.`));
}

/** @param {string} app */
export async function callersCard(app) {
    /** @type {CallerPage} */
    const page = await getRecent('callers', {app, limit: '200'});
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const name of page.callers.map(nameOf))
        counts.set(name, (counts.get(name) || 0) + 1);
    const rows = [...counts].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0])).slice(0, NAMED).map(([
        name, count
    ]) => h('li.brief', [h('span.name.clipped', name), h('span.figure', number(count) + (page.next ? '+' : ''))]));
    const note =
        `These fetch its addresses, and so may call it.${counts.size > NAMED || page.next ? ' There are more.' : ''}`;
    const body = rows.length > 0 ? [h('ul.values', rows), h('p.note', note)] : blank('Nobody has fetched it lately.');
    return card('Callers', [incomplete(page), body], link('See all', href(['callers'], {app})));
}

/** @type {(route: Route) => Promise<View>} */
export async function callersView(route) {
    const {app, after} = route.query;
    /** @type {CallerPage} */
    const page = await getRecent('callers', {app, after, limit: '100'});
    const callers = [...page.callers].sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
    const title = app ? `Callers of ${app.toUpperCase()}` : 'Callers';
    const beside =
        h('p.hint', 'Whoever has lately fetched instances from any node. Muster does not see their requests.');
    const list = callers.length > 0 ? callerTable(callers) : blank('Nobody has fetched any lately.');
    const body = h('section.card', [chips(route), incomplete(page), list, pager(route, page.next)]);
    return {title, content: [heading(title, {beside}), body]};
}
