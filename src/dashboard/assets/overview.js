// The first view: what is wrong, the applications, the zones, and what has just changed.
import {countsCard} from './counts.js';
import {h} from './dom.js';
import {historyCard} from './history.js';
import {badge, card, columns, heading, link, meter, moment, pager, share, table} from './parts.js';
import {findDrains, findProblems, problemList} from './problems.js';
import {href} from './routes.js';
import {condition, getRecent, isTroubled} from './summary.js';
import {welcome} from './welcome.js';
import {number, occurring, plural} from './words.js';

const PAGE_SIZE = 100;

/** @type {(tally: Tally & {late?: number}, path: string[]) => Child} */
function countsBesidesUp({statuses, late}, path) {
    const others = occurring(statuses).filter(({status}) => status !== 'UP').reverse();
    const links = others.map(({status, count, label, tone}) => h(`a.key.${tone}`,
                                 `${number(count)} ${label.toLowerCase()}`, {href: href(path, {status})}));
    if (late)
        links.push(h('a.key.warn', `${number(late)} late`, {href: href(path, {late: 'true'})}));
    return links.length > 0 && h('span.counts', links);
}

/** @type {(summary: Summary, all: Tally) => Child} */
function totals({cluster: {peers}}, all) {
    const peersUp = peers.filter(peer => peer.state === 'up').length;
    return h('div.counts', [
        all.instances > 0 &&
            link(`${number(all.statuses.UP || 0)} of ${plural(all.instances, 'instance')} up`, href(['instances'])),
        countsBesidesUp(all, ['instances']),
        peers.length > 0 &&
            h(`a.key.${peersUp < peers.length ? 'bad' : 'good'}`,
                `${number(peersUp)} of ${plural(peers.length, 'peer')} up`, {href: href(['cluster'])}),
    ]);
}

/** @type {(summary: Summary, all: Tally) => Promise<Element>} */
async function verdict(summary, all) {
    const [problems, drains] = await Promise.all([findProblems(summary, all), findDrains()]);
    const troubled = summary.apps.filter(isTroubled).length;
    const answer = troubled > 0 ? `${plural(troubled, 'application')} ${troubled > 1 ? 'need' : 'needs'} attention`
        : problems.length > 0 ? 'Something needs attention'
                              : 'Nothing is wrong';
    const body = [h('header', [h('h1', answer), totals(summary, all)]), problemList([...problems, ...drains])];
    return h(`section.card.verdict.${problems[0]?.tone || 'good'}`, body, {'aria-label': 'Health'});
}

/** @param {Application} app */
function detail(app) {
    if (!app.departure)
        return [meter(app), countsBesidesUp(app, ['apps', app.name])];
    const {type, time} = app.departure;
    return h('span.hint', [`last instance ${type === 'evicted' ? 'evicted' : 'removed'} `, moment(time)]);
}

/** @type {(route: Route, apps: Application[]) => Element} */
function applications(route, apps) {
    const first = Math.max(0, Math.floor(Number(route.query.after) || 0));
    const list = table(apps.slice(first, first + PAGE_SIZE), app => app.name, [
        ['Application', 'lead', app => h('a.name', app.name, {href: href(['apps', app.name])})],
        ['Condition', 'plain', app => badge(condition(app).label, condition(app).tone)],
        ['Up', 'figure.share', app => app.instances > 0 && share(app)],
        ['Instances', 'rest', app => h('div.spread', detail(app))],
    ]);
    const next = first + PAGE_SIZE < apps.length ? String(first + PAGE_SIZE) : null;
    return card('Applications', [list, pager(route, next)],
        h('span.hint', `${plural(apps.length, 'application')}, troubled first`));
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function overview(route, summary) {
    /** @type {[Element, Census]} */
    const [changes, all] =
        await Promise.all([historyCard('Latest changes', {}), getRecent('counts', {by: 'zone', limit: '8'})]);
    const health = await verdict(summary, all);
    if (summary.apps.length === 0) {
        const beside = h('p.hint',
            'Register a service, and it appears here at once. ' +
                'If this node asks for a login, put NAME:PASSWORD@ before the host in these URLs.');
        const head = [!health.classList.contains('good') && health, heading('Nothing is registered', {beside})];
        return {title: 'Overview', content: [head, columns(welcome(), changes)]};
    }
    const zones = countsCard(all.by[0], {path: ['instances'], query: {}});
    return {title: 'Overview', content: [health, columns(applications(route, summary.apps), [zones, changes])]};
}
