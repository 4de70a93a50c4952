const words = (list: string): string[] => list.trim().split(/\s+/);

/** Words that shape a question without saying what it is about. They still count, but for little. */
export const FILLERS = new Set(
  words(`a about after again all also am an and any are as at be been before being both but by can could did do does doing
  during each for from had has have having he her here hers him his how i if in into is it its just kind many me might
  much my of on or other our please she should so some such than that the their them then there these they this those to
  type us very was we were what when where whether which while who whom whose why will with would you your`),
);

/** The same for Chinese, in both scripts. Longer words come first. */
export const CHINESE_FILLERS = new RegExp(
  words(`[为為]什[么麼] [什甚][么麼][时時]候 [什甚][么麼][样樣]? 怎[么麼][样樣]? 怎[样樣] 如何 [为為]何 多少 多久 是否 有[没沒]有
  [请請][问問] [来來][着著] 哪一?[个個些里裡裏儿兒种種位]? [谁誰何啥几幾吗嗎呢吧呀啊的了是]`).join('|'),
  'g',
);

/** Characters that say little alone, though a small collection may have few of them. Their bigrams count in full. */
export const COMMON_CHARACTERS = new Set(
  '一不在人有我你他她它这這那个個们們中来來去上下大为為和与與到以说說时時要就出会會可也对對能而子得于於着著自之其过過后後里裡用所然么麼都好没沒还還被把',
);

/** Forms that a stemmer cannot relate: a question asks what they did "buy", and the note says "bought". */
export const BASE_FORMS = new Map(
  words(`become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
  choose:chose,chosen come:came deal:dealt die:died,dying draw:drew,drawn drink:drank,drunk drive:drove,driven eat:ate,eaten
  fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen
  get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept
  know:knew,known lead:led learn:learnt leave:left lend:lent lose:lost make:made mean:meant meet:met pay:paid
  rebuild:rebuilt rewrite:rewrote,rewritten ride:rode,ridden rise:risen run:ran say:said see:saw,seen seek:sought sell:sold
  send:sent shoot:shot show:shown sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood
  steal:stole,stolen strike:struck swim:swam take:took,taken teach:taught tell:told think:thought throw:threw,thrown
  understand:understood wake:woke,woken wear:wore,worn win:won write:wrote,written
  child:children foot:feet index:indices man:men mouse:mice person:people tooth:teeth wife:wives woman:women
  2:two 3:three 4:four 5:five 6:six 7:seven 8:eight 9:nine 10:ten 11:eleven 12:twelve`).flatMap((entry) => {
    const [base = '', ...forms] = entry.split(/[:,]/);
    return forms.map((form) => [form, base] as const);
  }),
);

export const MONTHS = words('january february march april may june july august september october november december');
