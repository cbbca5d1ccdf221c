// Who changed what, and why an instance left.
import {get} from './api.js';
import {h} from './dom.js';
import {appLink, blank, card, chips, choice, facts, field, heading, instanceLink, link, moment, pager, ruleLink, statusBadge, table, textBox} from './parts.js';
import {filtersOf, href} from './routes.js';
import {getRecent} from './summary.js';
import {dateAndTime, duration, ruleInBrief, STATUSES} from './words.js';

const NOTHING = 'No change has been recorded.';

/** @type {Record<string, string>} */
const WITHOUT_INSTANCE = {
    'rule-set': 'Rule set',
    'rule-removal': 'Rule removed',
    'rule-expiry': 'Rule expired',
    'release': 'Guard released',
};

/**
 * @param {Change} change
 * @returns {{text: string, tone: Tone}}
 */
function happening({type, cause, status, rule, author}) {
    const by = author ? ` by ${author}` : '';
    if (type === 'evicted')
        return {text: 'Evicted', tone: 'bad'};
    if (type === 'cancelled')
        return {text: `Removed${by}`, tone: 'quiet'};
    if (!status)
        return {text: (WITHOUT_INSTANCE[cause] || cause) + (cause === 'rule-expiry' ? '' : by), tone: 'quiet'};
    const {label, tone} = STATUSES[status];
    const state = label.toLowerCase(), followed = `Now ${state}, following ${rule ? ruleInBrief(rule) : `a ${cause}`}`;
    /** @type {Record<string, string>} */
    const texts = {
        'registration': `Registered ${type === 'registered' ? '' : 'again '}as ${state}`,
        'lease': `Listed again as ${state}`,
        'override': status === 'OUT_OF_SERVICE' ? `Drained${by}` : `Overridden${by}, now ${state}`,
        'override-removal': `Restored${by}, now ${state}`,
        'edit': `Edited${by}`,
        'group': followed,
        'rule': followed,
        'check': status === 'UP' ? 'No longer held down by its check' : `Fails its health check, now ${state}`,
    };
    return {text: texts[cause] || `Now ${state}`, tone};
}

/**
 * `user` and `address` are of whoever sent the change to this node, which may be a peer and not its author.
 * @param {Change} change
 */
function circumstances({type, cause, time, origin, user, address, lastHeartbeat, author, authorAddress, node, reason}) {
    if (type === 'evicted')
        return `its lease ended${lastHeartbeat ? ` after ${duration(time - lastHeartbeat)} without a heartbeat` : ''}`;
    const relay = {'muster-peer': 'through a Muster peer', 'eureka-peer': 'through a Eureka peer'}[origin];
    const unnamed = ['registration', 'rule', 'group'].includes(cause);
    const source = authorAddress
        ? [unnamed && author && `by ${author}`, `from ${authorAddress}`, relay && node && `at ${node}`]
        : relay ? [cause !== 'check' && relay]
                : [user && `by ${user}`, address && `from ${address}`];
    return [source.filter(Boolean).join(' '), reason].filter(Boolean).join(': ');
}

/** @param {Change} change */
function keyOf({time, requested, cause, app, id, rule}) {
    return JSON.stringify([time, requested, cause, app, id, rule]);
}

/** @param {Change} change */
function subject({app, id, rule}) {
    return app && id ? instanceLink({app, id}) : rule ? ruleLink(rule) : 'The guard';
}

/** @type {(change: Change, about: Query) => Element} */
function entry(change, about) {
    const {text, tone} = happening(change);
    const lines = [
        h('div.line', [h('strong', text), moment(change.requested || change.time)]),
        !about.id && h('div.clipped', subject(change), {title: change.id || ''}),
        h('div.hint', [!about.app && change.app, circumstances(change)].filter(Boolean).join(' · ')),
    ];
    return h(`li.${tone}`, lines, {'data-key': keyOf(change)});
}

/** @type {(title: string, about: Query) => Promise<Element>} */
export async function historyCard(title, about) {
    /** @type {{events: Change[]}} */
    const {events} = await get('history', {...about, limit: '7'});
    if (events.length === 0)
        return card(title, blank(NOTHING));
    const list = h('ol.timeline', events.map(change => entry(change, about)));
    return card(title, list, link('See all', href(['history'], about)));
}

/**
 * Nothing, unless such instances have left and not come back.
 * @type {(query: Query) => Promise<Child>}
 */
export async function departuresCard(query) {
    /** @type {{events: Change[], more: boolean}} */
    const {events, more} = await getRecent('departures', {...query, limit: '10'});
    const list = table(events, keyOf, [
        [
            'Instance', 'lead',
            change => [subject(change), h('div.hint', [...new Set([change.ip, change.host])].join(' · '))]
        ],
        ['Last state', 'plain', change => change.status && statusBadge(change.status)],
        !query.app && ['Application', 'text', change => change.app && appLink(change.app)],
        ['Why it left', 'text', change => [happening(change).text, h('div.hint', circumstances(change))]],
        ['When', 'figure', change => moment(change.requested || change.time)],
    ]);
    const aside = link(more ? 'More in the history' : 'History', href(['history'], query));
    return events.length > 0 && card('No longer registered', list, aside);
}

/** @param {Route['query']} query */
function filterForm({q, user, since}) {
    return h('form.body.fields', [
        field('Instance, address, rule or reason', textBox('q', q)),
        field('User', textBox('user', user)),
        field('Period',
            choice('since', since,
                [['', 'Any time'], ['15m', 'Last 15 minutes'], ['1h', 'Last hour'], ['24h', 'Last 24 hours']])),
    ]);
}

/** @type {(route: Route) => Promise<View>} */
export async function historyView(route) {
    const {app, id, after} = route.query, filters = filtersOf(route);
    /** @type {{events: Change[], next: string|null}} */
    const {events, next} = await get('history', {...filters, after, limit: '100'});
    const list = table(events, keyOf, [
        ['Subject', 'lead', subject],
        ['Change', 'change', change => h(`span.key.${happening(change).tone}`, happening(change).text)],
        ['Application', 'text', change => change.app && appLink(change.app)],
        ['Details', 'text', circumstances],
        ['When', 'figure', change => dateAndTime(change.requested || change.time)],
    ]);
    const title = app ? `History of ${id || app}` : 'History';
    const body = h('section.card', [
        filterForm(route.query),
        chips(route, ['q', 'user', 'since']),
        events.length > 0 ? list : blank(Object.keys(filters).length > 0 ? 'No recorded change matches.' : NOTHING),
        pager(route, next),
    ]);
    return {title, content: [heading(title, {above: app && link('History', href(['history']))}), body]};
}

/**
 * How an instance that is no longer listed left, as a card.
 * @type {(target: Target) => Promise<Child>}
 */
export async function lastStateCard({app, id}) {
    /** @type {{events: Change[]}} */
    const {events} = await get('history', {app, id, limit: '20'});
    const last = events.find(({type}) => type === 'cancelled' || type === 'evicted');
    return last && card('Last state', facts([
        ['Status', last.status && statusBadge(last.status)],
        ['Why it left', [happening(last).text, h('div.hint', circumstances(last))]],
        ['When', moment(last.requested || last.time)],
        ['Host', last.host],
        ['IP address', last.ip],
    ]));
}
