// The first view: totals, the applications, and what has just changed.
import {h} from './dom.js';
import {historyCard} from './history.js';
import {badge, card, columns, heading, link, meter, moment, pager, table} from './parts.js';
import {href} from './routes.js';
import {condition, isTroubled, total} from './summary.js';
import {welcome} from './welcome.js';
import {number, occurring, plural} from './words.js';

const PAGE_SIZE = 100;

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} note
 * @param {Tone|false} [tone]
 */
function tile(label, value, note, tone) {
    return h(
        tone ? `div.tile.flagged.${tone}` : 'div.tile', [h('dt', label), h('dd.value', value), h('dd.hint', note)]);
}

/** @type {(part: number, whole: number) => Child} */
function share(part, whole) {
    return [number(part), h('small', ` of\u00a0${number(whole)}`)];
}

/** @type {(statuses: Counts, path: string[]) => Child} */
function countsBesidesUp(statuses, path) {
    const others = occurring(statuses).filter(({status}) => status !== 'UP').reverse();
    const links = others.map(({status, count, label, tone}) => h(`a.key.${tone}`,
                                 `${number(count)} ${label.toLowerCase()}`, {href: href(path, {status})}));
    return links.length > 0 && h('span.counts', links);
}

/** @param {Peer[]} peers */
function peersTile(peers) {
    const down = peers.filter(peer => peer.state === 'down').length;
    if (peers.length === 0)
        return tile('Peers', 'None', 'this node stands alone');
    const note = link(down > 0 ? `${number(down)} cannot be reached` : 'all can be reached', href(['cluster']));
    return tile('Peers up', share(peers.length - down, peers.length), note, down > 0 && 'bad');
}

/** @param {Summary} summary */
function tiles({apps, cluster: {guard, peers}}) {
    const {statuses, instances} = total(apps);
    const troubled = apps.filter(isTroubled);
    const eviction =
        link(guard.holding ? 'the guard has paused eviction' : 'the guard is not holding', href(['cluster']));
    return h('dl.tiles', [
        tile('Troubled applications', share(troubled.length, apps.length),
            troubled.length > 0 ? 'with an instance down, or none up' : 'none has an instance down',
            troubled.length > 0 && condition(troubled[0]).tone),
        tile('Instances up', share(statuses.UP || 0, instances),
            countsBesidesUp(statuses, ['instances']) || 'all take traffic'),
        tile('Late heartbeats', number(guard.late), eviction, guard.late > 0 && 'warn'),
        peersTile(peers),
    ]);
}

/** @param {Application} app */
function detail(app) {
    return app.emptied ? h('span.hint', ['last instance left ', moment(app.emptied)])
                       : countsBesidesUp(app.statuses, ['apps', app.name]);
}

/** @type {(route: Route, apps: Application[]) => Element} */
function applications(route, apps) {
    const first = Math.max(0, Math.floor(Number(route.query.after) || 0));
    const list = table(apps.slice(first, first + PAGE_SIZE), app => app.name, [
        ['Application', 'lead', app => h('a.name', app.name, {href: href(['apps', app.name])})],
        ['Condition', 'plain', app => badge(condition(app).label, condition(app).tone)],
        ['Up', 'figure.share', app => share(app.statuses.UP || 0, app.instances)],
        ['Instances', 'rest', app => h('div.spread', [app.instances > 0 && meter(app), detail(app)])],
    ]);
    const next = first + PAGE_SIZE < apps.length ? String(first + PAGE_SIZE) : null;
    return card('Applications', [list, pager(route, next)],
        h('span.hint', `${plural(apps.length, 'application')}, troubled first`));
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function overview(route, summary) {
    const changes = await historyCard('Latest changes', {});
    if (summary.apps.every(app => app.instances === 0)) {
        const beside = h('p.hint',
            'Register a service, and it appears here at once. ' +
                'If this node asks for a login, put NAME:PASSWORD@ before the host in these URLs.');
        return {title: 'Overview', content: [heading('Nothing is registered', {beside}), columns(welcome(), changes)]};
    }
    const content = [h('h1.unseen', 'Overview'), tiles(summary), columns(applications(route, summary.apps), changes)];
    return {title: 'Overview', content};
}
