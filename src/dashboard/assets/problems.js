// The answer to "is anything wrong, and where?": a line for each kind of trouble, the worst first.
import {h} from './dom.js';
import {badge, link, moment} from './parts.js';
import {href} from './routes.js';
import {condition, getRecent} from './summary.js';
import {number, plural, time} from './words.js';

/** @typedef {{tone: Tone, label: string, text: Child}} Problem */

const NAMED = 4;

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Child} describe
 * @returns {Child}
 */
function firstFew(items, describe) {
    const named = items.slice(0, NAMED).map((item, index) => [index > 0 && ', ', describe(item)]);
    return [named, items.length > NAMED && ` and ${number(items.length - NAMED)} more`];
}

/** @type {(apps: Application[], label: string, detail: (app: Application) => Child) => Problem|false} */
function applicationsThatAre(apps, label, detail) {
    const found = apps.filter(app => condition(app).label === label);
    const describe = (/** @type {Application} */ app) => [link(app.name, href(['apps', app.name])),
        h('span.hint', [' (', detail(app), ')'])];
    return found.length > 0 && {tone: condition(found[0]).tone, label, text: firstFew(found, describe)};
}

/**
 * Names the host or zone that several instances have in common.
 * @type {(census: Census, query: Query) => Child}
 */
function commonPlace({instances, by}, query) {
    const shared = by.find(({name, values}) => name !== 'app' && values[0]?.instances === instances);
    if (!shared || instances < 2)
        return null;
    const {value} = shared.values[0];
    return shared.name === 'host' ? [', all on host ', link(value, href(['instances'], {...query, q: `host=${value}`}))]
                                  : [', all in zone ', link(value, href(['instances'], {...query, zone: value}))];
}

/** @type {(all: Tally) => Promise<Problem|false>} */
async function instancesDown(all) {
    if (!all.statuses.DOWN)
        return false;
    const query = {status: 'DOWN'};
    const down = await getRecent('counts', {...query, by: 'host,zone', limit: '1'});
    const text = [link(plural(down.instances, 'instance'), href(['instances'], query)), commonPlace(down, query)];
    return down.instances > 0 && {tone: 'warn', label: 'Down', text};
}

/** @type {(late: Census|null) => Problem|false} */
function lateHeartbeats(late) {
    if (!late?.instances)
        return false;
    const query = {late: 'true'};
    const apps = firstFew(late.by[0].values, ({value}) => link(value, href(['apps', value], query)));
    const count = link(plural(late.instances, 'instance'), href(['instances'], query));
    return {tone: 'warn', label: 'Late heartbeats', text: [count, ' of ', apps, commonPlace(late, query)]};
}

/** @type {(checks: Cluster['checks']) => Problem|false} */
function failingChecks({failing, doubted}) {
    const text = [
        failing > 0 && link(`${plural(failing, 'instance')} taken out`, href(['checks'], {state: 'failing'})),
        failing > 0 && doubted > 0 && ', ',
        doubted > 0 &&
            link(`${number(doubted)} left up, as the whole application fails`, href(['checks'], {state: 'doubted'})),
    ];
    return failing + doubted > 0 && {tone: doubted > 0 ? 'bad' : 'warn', label: 'Failing checks', text};
}

/** @type {(cluster: Cluster) => (Problem|false)[]} */
function nodeProblems({node, guard, peers}) {
    const down = peers.filter(peer => peer.state === 'down'), storeError = node.health.store?.details?.error;
    const describe = (/** @type {Peer} */ {
        url,
        downSince
    }) => [link(url, href(['cluster'])), downSince ? h('span.hint', ` (down since ${time(downSince)})`) : null];
    return [
        down.length > 0 &&
            {tone: 'bad', label: down.length > 1 ? 'Peers down' : 'Peer down', text: firstFew(down, describe)},
        !!storeError && {tone: 'bad', label: 'Not saving', text: `This node cannot write its state: ${storeError}`},
        guard.holding && {tone: 'warn', label: 'Guard', text: link('Eviction is paused', href(['cluster']))},
    ];
}

/** @type {(summary: Summary, all: Tally) => Promise<Problem[]>} */
export async function findProblems({apps, late, cluster}, all) {
    /** @type {(app: Application) => Child} */
    const upShare = ({statuses, instances}) => `${number(statuses.UP || 0)} of ${number(instances)} up`;
    const problems = [
        applicationsThatAre(apps, 'Gone', ({departure}) => departure && moment(departure.time)),
        applicationsThatAre(apps, 'None up', app => plural(app.instances, 'instance')),
        applicationsThatAre(apps, 'Degraded', upShare),
        await instancesDown(all),
        failingChecks(cluster.checks),
        lateHeartbeats(late),
        ...nodeProblems(cluster),
    ].flatMap(problem => problem || []);
    return problems.sort((a, b) => Number(b.tone === 'bad') - Number(a.tone === 'bad'));
}

/**
 * A drain is somebody's wish and no problem, but it explains what is out of service.
 * @type {() => Promise<Problem[]>}
 */
export async function findDrains() {
    /** @type {RuleList} */
    const {rules} = await getRecent('rules');
    const draining = rules.filter(rule => rule.status);
    const text = firstFew(draining,
        ({name, matched, reason}) => [link(name, href(['rules', name])),
            h('span.hint', ` (${plural(matched, 'instance')}${reason ? `: ${reason}` : ''})`),
    ]);
    return draining.length > 0 ? [{tone: 'quiet', label: 'Drained by rule', text}] : [];
}

/** @param {Problem[]} problems */
export function problemList(problems) {
    const lines = problems.map(
        ({tone, label, text}) => h('div', [h('dt', badge(label, tone)), h('dd', text)], {'data-key': label}));
    return problems.length > 0 && h('dl.problems', lines);
}
