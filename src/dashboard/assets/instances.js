// Lists of instances: one application's, or the results of a search. The node filters, counts and pages them.
import {actionButtons} from './actions.js';
import {get} from './api.js';
import {callersCard} from './callers.js';
import {chosenCountsCard, countsCard, VERSION} from './counts.js';
import {h} from './dom.js';
import {departuresCard, historyCard} from './history.js';
import {appLink, badge, blank, chips, columns, heading, heartbeat, instanceLink, link, pager, statusBadge, table, tabs} from './parts.js';
import {filtersOf, href} from './routes.js';
import {condition, getRecent} from './summary.js';
import {occurring, STATUSES} from './words.js';

const CAUSES = {
    reported: '',
    override: 'by an override',
    group: 'by its group',
    rule: 'by a rule',
    check: 'by its check'
};

/** @param {Instance} instance */
function address({host, ip, port, securePort}) {
    const name = ip.includes(':') && !ip.startsWith('[') ? `[${ip}]` : ip;
    const ports = [port, securePort].filter(Boolean).join(', ');
    return [ports ? `${name}:${ports}` : name, host !== ip && ` · ${host}`];
}

/**
 * Shows why an instance was found, when that was by metadata that has no column.
 * @type {(instance: Instance, search: string) => Child}
 */
function matchingMetadata({metadata}, search) {
    const words = search.toUpperCase().split(/\s+/).filter(Boolean);
    const pairs =
        Object.entries(metadata).filter(([name]) => name !== 'version' && name !== 'zone').map(pair => pair.join('='));
    return pairs.filter(pair => words.some(word => pair.toUpperCase().includes(word)))
        .slice(0, 3)
        .map(pair => h('mark', pair));
}

/** @type {(instances: Instance[], query: Query) => Element} */
function instanceTable(instances, {app, q}) {
    const identity = (/** @type {Instance} */ each) => [instanceLink(each), h('div.hint', address(each)),
        matchingMetadata(each, q || '')];
    return table(instances, each => JSON.stringify([each.app, each.id]), [
        ['Instance', 'lead', identity],
        ['Status', 'plain', each => [statusBadge(each.status), h('div.cause', CAUSES[each.statusRule])]],
        !app && ['Application', 'text', each => appLink(each.app)],
        instances.some(each => each.metadata.version) && ['Version', 'brief', each => each.metadata.version],
        instances.some(each => each.zone) && ['Zone', 'brief', each => each.zone],
        ['Last heard', 'figure', heartbeat],
        ['Actions', 'actions', each => actionButtons(each)],
    ]);
}

/** @type {(route: Route, all: Tally, late: number) => Element} */
function statusTabs(route, {statuses, instances}, late) {
    const chosen = /** @type {Status} */ (route.query.status?.toUpperCase());
    const shown = occurring(statuses);
    if (STATUSES[chosen] && !statuses[chosen])
        shown.push({status: chosen, count: 0, ...STATUSES[chosen]});
    return tabs(route, [
        {label: 'All', count: instances, query: {status: null, late: null}},
        ...shown.map(({status, label, count}) => ({label, count, query: {status, late: null}})),
        {label: 'Late', count: late, query: {status: null, late: 'true'}},
    ]);
}

/**
 * The list, and cards of counts to stand beside it. `fixed` is the filter that the view's path implies.
 * @type {(route: Route, summary: Summary, fixed: Query) => Promise<{list: Element, counts: Child}>}
 */
export async function instanceList(route, summary, fixed) {
    /** @type {Query} */
    const filters = {...filtersOf(route), ...fixed};
    const untabbed = {...filters, status: null, late: null};
    /** @type {[{instances: Instance[], next: string|null}, Census, Tally|null]} */
    const [{instances, next}, all, late] = await Promise.all([
        get('instances', {...filters, after: route.query.after, limit: '100'}),
        getRecent('counts', {...untabbed, by: `zone,${route.query.by || VERSION}`, limit: '12'}),
        summary.late && getRecent('counts', {...untabbed, late: 'true'}),
    ]);
    const none = all.instances > 0 ? 'None is in this tab. “All” has the others.' : 'No registered instance matches.';
    const body = [
        statusTabs(route, all, late?.instances || 0),
        chips(route, ['status', 'late']),
        instances.length > 0 ? instanceTable(instances, filters) : blank(none),
        pager(route, next),
    ];
    const counts = all.instances > 0 && [chosenCountsCard(all.by[1], route, instances), countsCard(all.by[0], route)];
    return {list: h('section.card', body, {'aria-label': 'Instances'}), counts};
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function searchView(route, summary) {
    const {q, app} = route.query;
    const [{list, counts}, departed] =
        await Promise.all([instanceList(route, summary, {}), q && departuresCard({q, app})]);
    const title = q ? `Instances with “${q}”` : 'Instances';
    return {title, content: [heading(title, {}), columns([list, departed], counts)]};
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function applicationView(route, summary) {
    const app = route.path[1].toUpperCase(), known = summary.apps.find(each => each.name === app);
    const [{list, counts}, departed, callers, changes] = await Promise.all([
        instanceList(route, summary, {app}),
        departuresCard({app, since: '24h'}),
        callersCard(app),
        historyCard('History', {app}),
    ]);
    const beside = known ? badge(condition(known).label, condition(known).tone) : badge('Not registered', 'bad');
    const tools = known?.instances ? h('a.button', 'New rule', {href: href(['new-rule'], {app})}) : null;
    const head = heading(app, {above: link('Overview', href([])), beside, tools});
    return {title: app, content: [head, columns([list, departed], [counts, callers, changes])]};
}
